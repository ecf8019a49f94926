# GO_IMAGE needs Go 1.26. BASE_IMAGE is Debian 12 or later.
ARG GO_IMAGE=golang:1.26
ARG BASE_IMAGE=debian:13-slim

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=0.1.0-dev
RUN scripts/build.sh "$VERSION" /out hubd hubtui

FROM ${BASE_IMAGE}
# More of Debian's packages, such as docker-compose, or nodejs and npm for stdio upstreams.
ARG PACKAGES=
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        ansible-core ca-certificates git openssh-client tini $PACKAGES \
    && rm -rf /var/lib/apt/lists/*
RUN groupadd --gid 4100 hubd \
    && useradd --uid 4100 --gid hubd --home-dir /var/lib/hubd --no-create-home --shell /usr/sbin/nologin hubd \
    && install -d -o hubd -g hubd -m 700 /var/lib/hubd \
    && install -d -o hubd -g hubd -m 750 /run/hubd /etc/hubd
COPY --from=build /out/ /usr/local/bin/

USER 4100:4100
ENV HOME=/var/lib/hubd HUBD_CONFIG=/etc/hubd/hubd.yaml LANG=C.UTF-8
WORKDIR /var/lib/hubd
VOLUME /var/lib/hubd
HEALTHCHECK --interval=15s --timeout=10s --start-period=30s CMD ["hubd", "health"]
# tini reaps what Ansible and stdio upstreams leave behind.
ENTRYPOINT ["tini", "--", "hubd"]
CMD ["serve"]
