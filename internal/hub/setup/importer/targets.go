package importer

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"hubd/internal/hub/config/tree"
)

// targetFields converts one of agentgateway's MCP targets. A target with a setting that is not
// understood is left out whole, since the setting may have limited what the server allows.
func (d *draft) targetFields(target *value, s *scope, identities []identity) (fields []field, err error) {
	name, policies := target.get("name").text(), target.get("policies")
	switch stdio, remote := target.get("stdio"), target.get("mcp", "sse"); {
	case stdio.present():
		fields, err = d.command(name, append(stdio.get("cmd").items(), stdio.get("args").items()...), stdio.get("env").unread())
		if stdio.get("clear_env").text() != "true" {
			d.note(stdio, "%q no longer inherits the gateway's environment: name the variables it needs in env", name)
		}
	case remote.has("host"):
		fields, err = d.remoteTarget(name, remote, policies, s, identities)
	default:
		return nil, errors.New("hubd takes stdio targets, and mcp and sse targets with a host")
	}
	return fields, cmp.Or(err, understood(target, policies))
}

func understood(values ...*value) error {
	for _, v := range values {
		if unread := v.unread(); len(unread) > 0 {
			return fmt.Errorf("%q on line %d is not carried over", unread[0].key, unread[0].line)
		}
	}
	return nil
}

func (d *draft) remoteTarget(name string, remote, policies *value, s *scope, identities []identity) ([]field, error) {
	address, tls := d.withDefaults(remote.get("host")), policies.get("backendTLS")
	if port := remote.get("port"); port.present() {
		address = net.JoinHostPort(address, port.text()) + remote.get("path").text()
	}
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	if tls.present() {
		address = strings.Replace(address, "http://", "https://", 1)
	}
	modifier, transformations := policies.get("requestHeaderModifier"), policies.get("transformations")
	fields, err := d.remote(name, address, append(modifier.get("add").unread(), modifier.get("set").unread()...))
	if err != nil {
		return nil, err
	}
	if remote.key == "sse" {
		fields = append(fields, text("transport", "sse"))
	}
	if root := tls.get("root"); root.present() {
		fields = append(fields, text("ca_file", d.path(root.text())))
	}
	auth := policies.get("backendAuth")
	if !auth.present() && s.backendAuth != nil {
		auth = s.backendAuth
	}
	if key := auth.get("key"); key.present() {
		token, err := d.backendKey(name, key)
		if err != nil {
			return nil, err
		}
		fields = append(fields, token)
	}
	request := transformations.get("request")
	set := request.get("set")
	for _, header := range set.unread() {
		if namesClient(header.text(), identities) {
			fields = append(fields, text("client_header", header.key))
			set.skip(header.key)
			break
		}
	}
	return fields, understood(tls, modifier, auth, transformations, request, set)
}

func (d *draft) backendKey(name string, key *value) (field, error) {
	if inner := key.get("value"); inner.present() {
		if err := understood(key); err != nil {
			return field{}, err
		}
		key = inner
	}
	if key.node.Kind == tree.Scalar {
		return d.token(key, name, key.text())
	}
	return text("token_file", d.path(key.get("file").text())), understood(key)
}

// namesClient reports whether an expression gives, for every key, the name that hubd will send.
func namesClient(expression string, identities []identity) bool {
	key, ok := strings.CutPrefix(expression, "apiKey.")
	return ok && !slices.ContainsFunc(identities, func(id identity) bool { return id.metadata[key] != id.client })
}
