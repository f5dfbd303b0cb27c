import path from "node:path";

// The plugin that holds OpenCode to ompbot's approvals. The agent that ompbot prompts is defined
// here, so nothing runs if this file was not loaded.
export const guard = async ({ client, worktree }, { agent, free, forbidden, readOnly, outside, prefix, hidden }) => {
  await conceal("OPENCODE_SERVER_PASSWORD").catch(() => {}); // a foreign answer still ends the worker

  const asking = (rule) =>
    typeof rule === "string"
      ? rule.replace("allow", "ask")
      : Object.fromEntries(Object.entries(rule).map(([pattern, action]) => [pattern, asking(action)]));

  // The last matching rule wins, so the forbidden tools go last. The operator's denials stay.
  const tighten = (rules = {}) =>
    Object.fromEntries([
      ...Object.entries(rules)
        .filter(([tool]) => !forbidden.includes(tool))
        .map(([tool, rule]) => [tool, free.includes(tool) ? rule : asking(rule)]),
      ...forbidden.map((tool) => [tool, "deny"]),
    ]);

  // Nobody is there to answer a read-only agent, so it is refused what others ask for.
  const otherwise = readOnly ? "deny" : "ask";
  const defaults = {
    "*": otherwise,
    ...Object.fromEntries(free.map((tool) => [tool, "allow"])),
    read: { "*": "allow", "*.env": otherwise, "*.env.*": otherwise, "*.env.example": "allow" },
    external_directory: { "*": otherwise, ...Object.fromEntries(outside.map((pattern) => [pattern, "allow"])) },
  };

  // The operator's rules go after ours, and cannot open a free tool wholesale.
  const patterns = (rule = {}) => (typeof rule === "string" ? { "*": rule } : rule);
  const overlay = (own = {}) => {
    const merged = { ...defaults, ...(readOnly ? {} : own) };
    for (const tool of free) {
      const theirs = patterns(own[tool] ?? (own["*"] === "deny" ? "deny" : {}));
      const ours = Object.entries(patterns(defaults[tool])).filter(([pattern]) => (theirs[pattern] ?? "allow") === "allow");
      const stricter = Object.entries(theirs)
        .filter(([pattern, action]) => action !== "allow" || pattern !== "*")
        .map(([pattern, action]) => [pattern, readOnly && action === "ask" ? "deny" : action]);
      const rule = Object.fromEntries([...ours, ...stricter]);
      merged[tool] = Object.keys(rule).join() === "*" ? rule["*"] : rule;
    }
    return merged;
  };

  // readRules are by agent, and agents by session.
  const readRules = new Map();
  const agents = new Map();
  const readable = (session, file) =>
    readRules.get(agents.get(session) ?? agent)?.findLast(([pattern]) => matches(pattern, path.relative(worktree, file)))?.[1] === "allow";

  return {
    config: async (config) => {
      config.permission = tighten(overlay(config.permission));
      config.agent ??= {};
      config.agent[agent] = { ...(readOnly ? {} : config.agent.build), name: agent, mode: "primary", disable: false };
      for (const [name, each] of Object.entries(config.agent)) {
        each.permission = tighten(each.permission);
        const rules = [config, each].flatMap(({ permission }) => Object.entries(patterns(permission.read)));
        readRules.set(each.name ?? name, rules);
      }
    },
    "chat.params": async ({ sessionID, agent: name }) => {
      if (readRules.has(name)) agents.set(sessionID, name);
    },
    // OpenCode does not ask about a line in which it finds no program, such as "> file".
    "tool.execute.before": async ({ tool }, { args }) => {
      if (tool === "bash" && typeof args.command === "string") args.command = prefix + args.command;
    },
    // OpenCode's search would show the lines of files that may not be read.
    "tool.execute.after": async ({ tool, sessionID }, result) => {
      if (tool === "grep") result.output = matchesIn(result.output, (file) => readable(sessionID, file));
    },
    // After compacting, OpenCode tells the model to go on, even if it has just given its answer.
    "experimental.compaction.autocontinue": async ({ sessionID, message }, next) => {
      const { data = [] } = await client.session.messages({ path: { id: sessionID }, query: { limit: 10 } });
      const last = data.findLast(({ info }) => info.id < message.id);
      if (last?.info.finish === "stop" && !last.parts.some((part) => part.type === "tool")) next.enabled = false;
    },
    // The model is not to learn the prefix from its own history.
    "experimental.chat.messages.transform": async (_, { messages }) => {
      for (const { tool, state } of messages.flatMap((message) => message.parts)) {
        const command = tool === "bash" && state.input?.command;
        if (typeof command === "string" && command.startsWith(prefix)) state.input = { ...state.input, command: command.slice(prefix.length) };
      }
    },
    "shell.env": async (_, { env }) => {
      for (const name of hidden) env[name] = undefined;
    },
  };
};

// matches reads a pattern as OpenCode's permissions do.
function matches(pattern, name) {
  const source = pattern.replace(/[.+^${}()|[\]\\]/g, "\\$&").replaceAll("*", ".*").replaceAll("?", ".");
  return new RegExp(`^${source}$`, "s").test(name);
}

// matchesIn keeps a search's results from some of the files. It drops their count too, which would tell of the others.
function matchesIn(output, keep) {
  const [found, note = ""] = output.split(/\n\n(?=\(Results truncated)/);
  const files = found.split(/\n(?=\/)/).slice(1).filter((lines) => keep(lines.slice(0, lines.indexOf(":\n"))));
  return `${files.join("\n") || "No files found"}\n${note}`.trim();
}

// conceal keeps a variable from commands that look for it under /proc. The server has read it by now.
async function conceal(name) {
  const { dlopen, toArrayBuffer } = await import("bun:ffi");
  const { getenv, prctl } = dlopen("libc.so.6", {
    getenv: { args: ["ptr"], returns: "ptr" },
    prctl: { args: ["i32", "u64"], returns: "i32" },
  }).symbols;
  const setDumpable = 4;
  prctl(setDumpable, 0);
  const noise = Buffer.from(crypto.randomUUID());
  Buffer.from(toArrayBuffer(getenv(Buffer.from(name + "\0")), 0, process.env[name].length)).fill(noise);
}
