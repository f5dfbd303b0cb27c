version: "2"

run:
  build-tags: [bench]

formatters:
  enable: [gofmt, goimports]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable: [depguard, errorlint, exhaustive, funlen, gochecksumtype, interfacebloat, revive]

  exclusions:
    presets: [std-error-handling]
    rules:
      - path: _test\.go$
        linters: [funlen]
      # Tests and simulators may import what they need.
      - path: (_test\.go$|(^|/)e2e/)
        linters: [depguard]

  settings:
    exhaustive:
      default-signifies-exhaustive: true
    funlen:
      lines: 60
      statements: -1
    interfacebloat:
      max: 8
    staticcheck:
      # Refusals are sentences for people, so errors may be capitalised (ST1005).
      checks: [all, -ST1000, -ST1003, -ST1005, -ST1016, -ST1020, -ST1021, -ST1022, -QF1001, -QF1008]
    revive:
      rules:
        - name: file-length-limit
          arguments: [{max: 500}]
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB"}]
        - name: dot-imports
        - name: error-return
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: var-naming

    # Imports point inward: cmd -> adapters, storage -> bot -> core.
    depguard:
      rules:
        core:
          files: ["${config-path}/core/**"]
          deny:
            - {pkg: ompbot/bot, desc: core knows nothing of chat}
        inner:
          files: ["${config-path}/core/**", "${config-path}/bot/**"]
          deny:
            - {pkg: ompbot/adapters, desc: imports point inward; use a port}
            - {pkg: ompbot/storage, desc: imports point inward; use a port}
            - {pkg: os/exec, desc: processes sit behind a port}
        adapters:
          files: ["${config-path}/adapters/**"]
          deny:
            - {pkg: ompbot/storage, desc: only cmd picks implementations}
        storage:
          files: ["${config-path}/storage/**"]
          deny:
            - {pkg: ompbot/adapters, desc: only cmd picks implementations}
        chat:
          files:
            - "${config-path}/adapters/**"
            - "!${config-path}/adapters/slack/**"
            - "!${config-path}/adapters/discord/**"
            - "!${config-path}/adapters/web/**"
            - "!${config-path}/adapters/ctl/**"
          deny:
            - {pkg: ompbot/bot, desc: only chat adapters import bot}
        product:
          files: [$all]
          deny:
            - {pkg: ompbot/e2e, desc: simulators are for tests}
            - {pkg: github.com/chromedp, desc: the browser is for tests}
            - {pkg: github.com/nats-io/nats-server, desc: the server is for tests}

        # Each SDK has one importing package.
        sql:
          files: [$all, "!${config-path}/storage/**", "!${config-path}/adapters/omp/home/**"] # which reads omp's own files
          deny:
            - {pkg: database/sql, desc: only storage speaks SQL}
            - {pkg: modernc.org/sqlite, desc: only storage speaks SQL}
            - {pkg: github.com/pressly/goose, desc: only storage speaks SQL}
        slack:
          files: [$all, "!${config-path}/adapters/slack/**"]
          deny:
            - {pkg: github.com/slack-go/slack, desc: only adapters/slack imports it}
        discord:
          files: [$all, "!${config-path}/adapters/discord/**"]
          deny:
            - {pkg: github.com/bwmarrin/discordgo, desc: only adapters/discord imports it}
        mcp:
          files: [$all, "!${config-path}/adapters/mcp/**"]
          deny:
            - {pkg: github.com/modelcontextprotocol/go-sdk, desc: only adapters/mcp imports it}
        yaml:
          files: [$all, "!${config-path}/adapters/config/**", "!${config-path}/adapters/omp/home/**"]
          deny:
            - {pkg: go.yaml.in/yaml, desc: only adapters/config imports it}
        acp:
          files: [$all, "!${config-path}/adapters/acp/**"]
          deny:
            - {pkg: github.com/coder/acp-go-sdk, desc: only adapters/acp imports it}
        github:
          files: [$all, "!${config-path}/adapters/github/**"]
          deny:
            - {pkg: github.com/google/go-github, desc: only adapters/github imports it}
        nats:
          files: [$all, "!${config-path}/adapters/nats/**"]
          deny:
            - {pkg: github.com/nats-io/nats.go, desc: only adapters/nats imports it}
        cli:
          files: [$all, "!${config-path}/cmd/**"]
          deny:
            - {pkg: github.com/alecthomas/kong, desc: only cmd imports it}
