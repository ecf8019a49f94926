version: "2"
run:
  tests: true
  allow-serial-runners: true
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, durationcheck, errorlint, gocritic, misspell, nolintlint, revive, rowserrcheck, unconvert, unparam, usestdlibvars, usetesting, wastedassign]
  settings:
    errcheck:
      check-type-assertions: true
    nolintlint:
      require-explanation: true
      require-specific: true
    misspell:
      ignore-rules: [cancelled, cancelling]
    depguard:
      rules:
        console:
          list-mode: lax
          files: ["**/internal/tui/**", "**/cmd/hubtui/**", "**/themes/**", "!$test"]
          allow: [hubd/internal/hub/api]
          deny:
            - {pkg: hubd/internal/hub, desc: the console sees only the wire types and the admin client}
            - {pkg: hubd/internal/ops, desc: the console sees only the wire types and the admin client}
        wire:
          list-mode: lax
          files: ["**/internal/hub/api/**", "!$test"]
          allow: [hubd/internal/hub/api]
          deny:
            - {pkg: hubd/, desc: "the console links this package, so it stands alone"}
        ops:
          list-mode: lax
          files: ["**/internal/ops/**", "!$test"]
          allow: [hubd/internal/hub/api, hubd/internal/hub/config, hubd/internal/hub/mask, hubd/internal/hub/rawjson, hubd/internal/hub/source]
          deny:
            - {pkg: hubd/internal/hub, desc: built-in tools know nothing of routes or handlers}
            - {pkg: hubd/internal/tui, desc: the daemon does not link the console}
        hub:
          list-mode: lax
          files: ["**/internal/hub/**", "**/cmd/hubd/**", "!$test"]
          deny:
            - {pkg: hubd/internal/tui, desc: the daemon does not link the console}
        pipeline:
          list-mode: lax
          files: ["**/internal/hub/**", "!**/internal/hub/daemon/**", "!**/internal/hub/setup/**", "!$test"]
          deny:
            - {pkg: hubd/internal/ops, desc: the pipeline reaches built-in tools only as a source}
  exclusions:
    presets: [std-error-handling]
    rules:
      # staticcheck knows only the older name of this JSON tag option.
      - {linters: [staticcheck], text: "unknown `embed` tag option"}
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [hubd]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
