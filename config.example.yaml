# Copy this file to config.yaml, outside every workspace. Edit it, and check it with
#   ompbot doctor --config config.yaml
# Every section is optional. docs/configuration.md lists the keys and their defaults.
# ${NAME} reads the environment, and relative paths start at this file.

# The database, sessions and worktrees. Keep it outside every workspace.
# data_dir: /var/lib/ompbot

# Keep the platforms that you use. With neither, the bot serves its local web chat.
slack:
  bot_token: ${SLACK_BOT_TOKEN} # xoxb-...
  app_token: ${SLACK_APP_TOKEN} # xapp-...
# discord:
#   token: ${DISCORD_TOKEN}

# Nobody may do anything until they are named here.
# Use ids: Slack users and user groups, Discord users and roles.
access:
  admins: [U01ADMIN] # everything
  approvers: [U02APPROVER] # as users, and decide approvals and merges; without this list, users do
  users: [U03USER, S04GROUP] # start and steer workers

# The directories that workers may be started in.
workspaces:
  app:
    path: /srv/app
    # Each worker gets a Git worktree and a branch of its own.
    isolate: true
    # always-ask asks before writes and commands, write before commands, yolo never.
    approval_mode: always-ask
    # channels: [C01CHANNEL] # without this list, any conversation may use it
    # model: anthropic/claude-sonnet-4-5 # without this, omp's own default
    # web: true # let workers read URLs and search, which omp never asks about
    # copy: [.env] # ignored files to copy into each new worktree
    # setup: npm ci # runs in each new worktree
    # check: npm test # must pass before a merge or a pull request
    # remote: https://github.com/OWNER/NAME # where pull requests go
    # engine: omp # or opencode, claude, codex, or a name under acp
    # sandbox:
    #   read: [/opt/sdk] # more paths that its workers may read
    #   write: [/var/cache/app] # or write

# omp:
#   command: omp
#   env: [MY_PROVIDER_KEY] # more variables that workers may see
# opencode:
#   command: opencode
# acp:
#   gemini: # any agent that speaks the Agent Client Protocol
#     command: gemini
#     args: [--experimental-acp]
#     env: [GEMINI_API_KEY]

# Workers can reach only their own files. `off` gives them all that the bot's user has.
sandbox:
  mode: required

approvals:
  timeout: 3d # an unanswered request is refused after this
  # allow: [go test, git status] # commands that run without asking
  # deny: [git push] # commands that are refused without asking

# In dollars. There is a warning at 80%, and work stops at the cap.
# budgets:
#   session: 5
#   daily: 50 # the whole bot
#   person: {daily: 10, monthly: 100}

# For pull requests. Workers never see the token.
# github:
#   token: ${GITHUB_TOKEN}

limits:
  workers: 8
  idle_close: 30m # a reply in its thread reopens a closed session
  spares: 1 # workers kept ready, so that a start is instant
  # keep_sessions: 90d # without this, every session stays resumable

# http:
#   listen: 127.0.0.1:8787 # health, metrics, MCP and the web chat
#   web: true # the web chat, beside Slack or Discord

# timezone: Europe/Berlin # for schedules that name no zone
# digests:
#   - conversation: slack:C01CHANNEL
#     when: weekdays 9:00

# Change a named agent, or add one.
# agents:
#   oracle:
#     models: [openai/gpt-5.6-sol, claude-opus-5] # an id alone means any provider
#   auditor:
#     purpose: Finds security faults.
#     prompt: Review the code for security faults. Cite each by file and line.
#     read_only: true
# disabled_agents: [momus]

# Other agents that may delegate over MCP. People approve their work in the conversation.
# clients:
#   lead:
#     token: ${LEAD_TOKEN}
#     conversation: slack:C01CHANNEL

# Run the workers on other machines. A workspace's path then goes in each runner's own file.
# fleet:
#   url: tls://bot:${NATS_PASSWORD}@nats.internal:4222
