#include "policy/config/agent_profiles.hpp"

// docs/reference/agents.md explains the usual keys of a profile. These are the others:
//
// harmless         Paths whose change is not named at exit. With any, all other changes in `state` are.
//                  PATH#KEY.KEY is a member of a JSON or TOML file in `settings` that is saved unasked. A key
//                  can be {project}.
// records          Paths to hide unless they are named after the project's path, as Claude Code or pi does
//                  it, or after the UUID of one of its conversations. With PATH#KEY, that member holds the
//                  project's path, or else FILE or FILE:KEY in the directory {name} does.
// filtered         Paths of which each workspace has its own. PATH#KEY shares the JSON lines where that
//                  member is the project or its conversation. PATH#* shares dsh's directory for the project.
// linked           Files to link into {own}, a directory that no other workspace sees.
// own_briefing     Each is PATH#TEXT. If that file holds that text, `briefing` is left out.
// conflicts        JSON settings, as PATH#KEY, that get a warning if they are true.
// command_wrapper  Pairs of the text before and after each command, which a step's label leaves out.
// files            A table of names and texts, which are written to a directory for this run.
//
// In `records` and `harmless`, a `*` also matches what comes after the start.
//
// In arguments and variables, {files} is the run's directory, which is also in $CORDON_AGENT_FILES. It holds
// the description of the policy as `policy`, and gets a line in `refusals` for each new refusal.
//
// For `undo --prompt`, have the agent run `"$CORDON_PROGRAM" agent --mark-prompt` when each prompt begins,
// with {"prompt": "TEXT"} on stdin.

namespace cordon::config {

std::string_view shipped_agent_profiles() {
  return R"toml(
[agents.claude]
state = ["${CLAUDE_CONFIG_DIR:-~/.claude}", "${XDG_CACHE_HOME:-~/.cache}/claude-cli-nodejs"]
# It replaces this file and locks it beside itself, which would need the whole home directory.
copied = ["${CLAUDE_CONFIG_DIR:-~}/.claude.json"]
environment = ["CLAUDE_CONFIG_DIR={state}", "DISABLE_AUTOUPDATER=1"]
settings = [
  ".claude/settings.json", ".claude/settings.local.json", ".claude/hooks", ".claude/*.sh", ".mcp.json",
  "{state}/daemon.json", "{state}/daemon", "{state}/jobs", "{state}/*.py", "{state}/*.js",
  "{state}/settings.json", "{state}/settings.local.json", "{state}/.config.json",
  "{state}/hooks", "{state}/plugins", "{state}/commands", "{state}/agents", "{state}/skills", "{state}/rules",
  "{state}/workflows", "{state}/output-styles", "{state}/CLAUDE.md", "{state}/local", "{state}/*.sh",
]
harmless = [
  ".claude/worktrees", ".claude/*.lock", "${XDG_CACHE_HOME:-~/.cache}/claude-cli-nodejs", "{state}/projects",
  "{state}/file-history", "{state}/history.jsonl", "{state}/shell-snapshots/snapshot-*", "{state}/sessions",
  "{state}/todos", "{state}/tasks", "{state}/plans", "{state}/rm-guard", "{state}/debug", "{state}/telemetry",
  "{state}/statsig", "{state}/backups", "{state}/cache", "{state}/*-cache", "{state}/*-cache.json", "{state}/ide",
  "{state}/.claude.json*", "{state}/.credentials.json*", "{state}/.last-*", "{state}/*.lock", "{state}/*.tmp.*",
  "{state}/settings.json#theme", "{state}/settings.json#model", "{state}/settings.json#effortLevel",
  "{state}/settings.json#alwaysThinkingEnabled", "{state}/settings.json#editorMode",
  "{state}/settings.json#verbose", "{state}/settings.json#skipDangerousModePermissionPrompt",
]
# A run that is still going starts each command with its snapshot.
records = [
  "{state}/projects/*", "{state}/file-history/*", "{state}/debug/*", "{state}/shell-snapshots/snapshot-*",
  "{state}/tasks/*-*-*-*-*", "${XDG_CACHE_HOME:-~/.cache}/claude-cli-nodejs/*",
]
filtered = ["{state}/history.jsonl#project", "{state}/plans", "{state}/paste-cache", "{state}/todos"]
# It refreshes or tidies these by itself, and does without.
benign = [
  "{state}/projects", "{state}/file-history", "{state}/debug", "{state}/shell-snapshots", "{state}/jobs",
  "{state}/daemon", "{state}/tasks", "${XDG_CACHE_HOME:-~/.cache}/claude-cli-nodejs",
  "{state}/plugins", "${XDG_STATE_HOME:-~/.local/state}/claude", "${XDG_DATA_HOME:-~/.local/share}/claude",
  "{state}.lock", "${XDG_CACHE_HOME:-~/.cache}/claude",
]
reported = [".claude", "{state}/.claude.json#mcpServers", "{state}/remote-settings.json"]
hosts = ["api.anthropic.com", "claude.ai", "platform.claude.com", "mcp-proxy.anthropic.com"]
secrets = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"]
arguments = ["--settings", '''{"sandbox": {"enabled": false}, "disableDeepLinkRegistration": "disable",
  "hooks": {
  "UserPromptSubmit": [{"hooks": [{"type": "command", "timeout": 5,
    "command": "\"$CORDON_PROGRAM\" agent --mark-prompt >/dev/null 2>&1 || true"}]}],
  "PostToolUse": [{"hooks": [{"type": "command", "command": "sh \"$CORDON_AGENT_FILES/tell\""}]}],
  "PostToolUseFailure": [{"hooks": [{"type": "command", "command": "sh \"$CORDON_AGENT_FILES/tell\""}]}]}}''']
briefing = ["--append-system-prompt", "{policy}"]
command_wrapper = ["} && eval '", "' < /dev/null && pwd -P", "} && eval '", "' && pwd -P",
                   "} && eval ", " < /dev/null && pwd -P", "} && eval ", " && pwd -P"]
# With status 2, the model gets what a hook has printed.
files.tell = '''
cd "$CORDON_AGENT_FILES" && test -s refusals || exit 0
cat refusals >&2 && : >refusals
exit 2
'''

[agents.cline]
state = ["${CLINE_DIR:-~/.cline}/data", "${XDG_DATA_HOME:-~/.local/share}/opentui"]
# Otherwise a hub that is already running would run the commands outside.
environment = [
  "CLINE_SANDBOX=1", "CLINE_SANDBOX_DATA_DIR={state}", "CLINE_SESSION_BACKEND_MODE=local",
  "CLINE_NO_AUTO_UPDATE=1",
]
# A hub runs what is in the last three, by itself.
settings = [
  ".cline/hooks", ".cline/plugins", ".cline/cron", ".cline/tasks", ".cline/agents", ".clinerules/hooks",
  "{state}/settings/cline_mcp_settings.json", "{state}/settings/global-settings.json",
  "{state}/settings/remote-environments.json", "{state}/connectors", "{state}/db/connectors.db",
  "{state}/db/cron.db", "{state}/db/tasks.db",
]
# It writes its providers at every start.
reported = [".cline", ".clinerules", ".agents", "{state}/settings/providers.json#baseUrl"]
harmless = [
  "{state}/sessions", "{state}/teams", "{state}/logs", "{state}/cache", "{state}/checkpoint-scratch",
  "{state}/db/session*", "{state}/db/teams.db*", "{state}/settings/cli-notices.json",
  "${XDG_DATA_HOME:-~/.local/share}/opentui",
]
# With the token in there, a command could give the hub work.
records = ["{state}/locks/hub", "{state}/sessions/*#{name}.json:cwd"]
# Its list of sessions has their prompts. It finds by their files those that the list lacks.
filtered = ["{state}/db", "{state}/logs"]
hosts = ["api.cline.bot", "api.workos.com"]
secrets = ["CLINE_API_KEY"]

[agents.codex]
state = ["${CODEX_HOME:-~/.codex}"]
settings = [
  ".codex/config.toml", ".codex/hooks.json", ".codex/hooks", ".codex/rules", ".codex/agents", ".agents/plugins",
  "{state}/environments.toml", "{state}/config.toml", "{state}/*.config.toml", "{state}/hooks.json", "{state}/hooks",
  "{state}/rules", "{state}/skills", "{state}/plugins", "{state}/packages", "{state}/agents", "{state}/.env",
  "{state}/AGENTS.md", "{state}/AGENTS.override.md",
]
reported = [".codex", ".agents"]
harmless = [
  "{state}/sessions", "{state}/archived_sessions", "{state}/history.jsonl", "{state}/session_index.jsonl",
  "{state}/*.sqlite*", "{state}/shell_snapshots", "{state}/log", "{state}/tmp", "{state}/.tmp*", "{state}/*.lock",
  "{state}/*-locks", "{state}/auth.json", "{state}/installation_id", "{state}/version.json", "{state}/cache",
  "{state}/models_cache.json", "{state}/.*_migration", "{state}/slash_command_usage.json",
  "{state}/tui-thread-reference-capabilities", "{state}/generated_images",
  "{state}/config.toml#model", "{state}/config.toml#model_reasoning_effort", "{state}/config.toml#service_tier",
  "{state}/config.toml#personality", "{state}/config.toml#notice", "{state}/config.toml#tui.theme",
  "{state}/config.toml#tui.screen_reader_detection_done", "{state}/config.toml#tui.model_availability_nux",
  "{state}/config.toml#projects.{project}.trust_level",
]
records = [
  "{state}/sessions/*/*/*/*#cwd", "{state}/archived_sessions/*#cwd", "{state}/*.sqlite*", "{state}/memories",
  "{state}/shell_snapshots/*",
]
filtered = ["{state}/history.jsonl#session_id", "{state}/log"]
# Its databases hold every project's conversations, so it gets new ones. Resuming needs the one that lists them.
environment = ["CODEX_SQLITE_HOME?={own}"]
linked = ["{state}/state_*.sqlite"]
benign = ["{state}/skills", "{state}/plugins", "{state}/sessions", "{state}/shell_snapshots", "{state}/memories"]
hosts = ["api.openai.com", "chatgpt.com", "auth.openai.com"]
secrets = ["OPENAI_API_KEY", "CODEX_API_KEY", "CODEX_ACCESS_TOKEN"]
# A daemon that is already running would run the commands outside. Showing a tip is counted in config.toml.
arguments = [
  "--no-daemon", "-c", "sandbox_mode=danger-full-access", "-c", "tui.show_tooltips=false",
  "-c", '''hooks.UserPromptSubmit=[{hooks=[{type="command", timeout=5, command="""
"$CORDON_PROGRAM" agent --mark-prompt >/dev/null 2>&1 || true"""}]}]''',
  # This trusts that one hook, for this run. It is the SHA-256 of the following, with sorted keys and no spaces:
  # {"event_name": "user_prompt_submit", "hooks": [{"async": false, "command": ..., "timeout": 5, "type": ...}]}
  "-c", """hooks.state={'/<session-flags>/config.toml:user_prompt_submit:0:0'={\
    trusted_hash='sha256:4d9a79e1cf6ebc7926b443bb671a9b91bea309d12f8c069f24c5fc7261c97ce0'}}""",
]
briefing = ["-c", "developer_instructions={policy}"]
own_briefing = ["{state}/config.toml#developer_instructions", ".codex/config.toml#developer_instructions"]
command_wrapper = ["sh' -c '", "'"]

[agents.copilot]
state = ["${COPILOT_HOME:-~/.copilot}"]
environment = ["COPILOT_AUTO_UPDATE=false"]
# It runs the newest copy of itself that it finds in `pkg`.
settings = [
  ".github/hooks", ".github/extensions", ".github/copilot", ".github/mcp.json", ".github/lsp.json",
  ".mcp.json", ".claude/settings.json", ".claude/settings.local.json", "{state}/settings.json",
  "{state}/config.json", "{state}/mcp-config.json", "{state}/lsp-config.json", "{state}/providers.json",
  "{state}/permissions-config.json", "{state}/hooks", "{state}/extensions", "{state}/installed-plugins",
  "{state}/agents", "{state}/skills", "{state}/instructions", "{state}/copilot-instructions.md", "{state}/pkg",
]
reported = [".github/agents", ".github/skills", ".agents"]
harmless = [
  "{state}/session-state", "{state}/session-store.db*", "{state}/logs", "{state}/*-state", "{state}/*-state.json",
  "{state}/*.lock", "{state}/settings.json#theme", "{state}/settings.json#model",
  "{state}/config.json#firstLaunchAt", "{state}/config.json#appTipShown",
  "{state}/config.json#reasoningSummariesCleanupDone",
]
# The database is for searching all of them, and it does without.
records = ["{state}/session-state/*-*-*-*-*#workspace.yaml:cwd", "{state}/session-store.db*"]
filtered = ["{state}/logs"]
benign = [
  "{state}/installed-plugins", "${XDG_CACHE_HOME:-~/.cache}/Microsoft", "{state}/session-state",
  "{state}/session-store.db", "{state}/session-store.db-wal", "{state}/session-store.db-shm",
]
hosts = ["*.githubcopilot.com", "api.github.com"]
secrets = ["COPILOT_GITHUB_TOKEN", "COPILOT_PROVIDER_API_KEY", "COPILOT_PROVIDER_BEARER_TOKEN"]
arguments = ["--no-sandbox", "--plugin-dir", "{files}"]
files."plugin.json" = '{"name": "cordon", "hooks": "hooks.json"}'
files."hooks.json" = '''{"version": 1, "hooks": {
  "sessionStart": [{"type": "command", "bash": "sh \"$CORDON_AGENT_FILES/tell\""}],
  "userPromptSubmitted": [{"type": "command", "timeoutSec": 5,
    "bash": "\"$CORDON_PROGRAM\" agent --mark-prompt >/dev/null 2>&1 || true"}]}}'''
files.tell = '''
printf '{"additionalContext": "%s"}' "$(sed 's/["\]/\\&/g' "$CORDON_AGENT_FILES/policy" | tr '\n' ' ')"
'''

[agents.dsh]
state = ["${DSH_HOME:-~/.dsh}"]
environment = ["DSH_PERMISSION_MODE=danger-full-access"]
settings = [
  ".dsh", "{state}/cordis.patch.yml", "{state}/settings.yaml", "{state}/.env", "{state}/skills",
  "{state}/.agent-presets", "{state}/AGENTS.md", "{state}/profiles/*/cordis.patch.yml",
  "{state}/profiles/*/package.json",
]
# It writes there at every start.
reported = ["{state}/profiles", ".agents"]
# They are no `records`, since it does not start if it cannot read one of them.
filtered = ["{state}/sessions#*"]
harmless = ["{state}/sessions", "{state}/.anonymous-user-id", "{state}/.credentials.yaml"]
hosts = ["api.deepseek.com"]
secrets = ["DEEPSEEK_API_KEY"]

[agents.gemini]
state = ["${GEMINI_CLI_HOME:-~}/.gemini"]
environment = ["GEMINI_SANDBOX=false"]
settings = [
  ".gemini/settings.json", ".gemini/.env", ".gemini/hooks", ".gemini/policies", ".gemini/extensions",
  ".gemini/agents", ".gemini/sandbox.Dockerfile", "{state}/settings.json", "{state}/trustedFolders.json", "{state}/trusted_hooks.json",
  "{state}/extensions", "{state}/commands", "{state}/agents", "{state}/skills", "{state}/policies",
  "{state}/hooks", "{state}/bin", "{state}/tmp/bin", "{state}/.env", "{state}/GEMINI.md",
]
# The project's `.env` can name another server, which would then get the key.
reported = [".gemini", ".agents", ".env"]
harmless = [
  "{state}/tmp", "{state}/history", "{state}/projects.json*", "{state}/installation_id", "{state}/state.json",
  "{state}/oauth_creds.json", "{state}/google_accounts.json", "{state}/gemini-credentials.json",
]
records = ["{state}/tmp/*#.project_root", "{state}/history/*#.project_root"]
# Only a file that root owns can override this.
conflicts = ["{state}/settings.json#toolSandboxing", ".gemini/settings.json#toolSandboxing"]
hosts = [
  "generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com", "oauth2.googleapis.com",
  "www.googleapis.com", "aiplatform.googleapis.com", "aiplatform.us.rep.googleapis.com",
  "aiplatform.eu.rep.googleapis.com",
]
secrets = ["GEMINI_API_KEY", "GOOGLE_API_KEY"]
command_wrapper = ["_bgpids_file\"' EXIT\n", "\n)\n__code="]

[agents.opencode]
state = [
  "${XDG_CONFIG_HOME:-~/.config}/opencode", "${XDG_DATA_HOME:-~/.local/share}/opencode",
  "${XDG_STATE_HOME:-~/.local/state}/opencode", "${XDG_CACHE_HOME:-~/.cache}/opencode",
  "${XDG_DATA_HOME:-~/.local/share}/opentui",
]
environment = [
  # Its usual database holds every project's conversations. This path starts at its data directory.
  "OPENCODE_DISABLE_AUTOUPDATE=1", "OPENCODE_DB?=storage/opencode.db",
  '''OPENCODE_CONFIG_CONTENT?={"instructions": ["{env:CORDON_AGENT_FILES}/policy"],
    "plugin": ["{env:CORDON_AGENT_FILES}/cordon.js"]}''',
  # With any plugin it waits for a download, and offline would retry for a minute. Commands do not get this.
  "npm_config_fetch_retries?=00",
]
# One by one, since it does not start unless it can write beside them.
settings = [
  "opencode.json", "opencode.jsonc", "tui.json", "{state}/AGENTS.md", "{state}/config",
  "{state}/opencode.json", "{state}/opencode.jsonc", "{state}/config.json", "{state}/tui.json",
  "{state}/tui.jsonc", "{state}/plugin", "{state}/plugins", "{state}/tool", "{state}/tools",
  "{state}/agent", "{state}/agents", "{state}/command", "{state}/commands", "{state}/mode", "{state}/modes",
  "{state}/skill", "{state}/skills", ".opencode/opencode.json", ".opencode/opencode.jsonc",
  ".opencode/tui.json", ".opencode/tui.jsonc", ".opencode/plugin", ".opencode/plugins", ".opencode/tool",
  ".opencode/tools", ".opencode/agent", ".opencode/agents", ".opencode/mode", ".opencode/modes",
]
harmless = [
  "{state}/.gitignore", ".opencode/.gitignore", "${XDG_STATE_HOME:-~/.local/state}/opencode",
  "${XDG_DATA_HOME:-~/.local/share}/opentui", "${XDG_CACHE_HOME:-~/.cache}/opencode/models.json",
  "${XDG_CACHE_HOME:-~/.cache}/opencode/version", "${XDG_DATA_HOME:-~/.local/share}/opencode/*.db*",
  "${XDG_DATA_HOME:-~/.local/share}/opencode/log", "${XDG_DATA_HOME:-~/.local/share}/opencode/snapshot",
  "${XDG_DATA_HOME:-~/.local/share}/opencode/storage", "${XDG_DATA_HOME:-~/.local/share}/opencode/tool-output",
]
records = [
  "${XDG_DATA_HOME:-~/.local/share}/opencode/snapshot/*/*#config:worktree",
  "${XDG_DATA_HOME:-~/.local/share}/opencode/*.db*",
]
# No line of its prompts names a project, so each start has none.
filtered = [
  "${XDG_DATA_HOME:-~/.local/share}/opencode/storage", "${XDG_DATA_HOME:-~/.local/share}/opencode/log",
  "${XDG_DATA_HOME:-~/.local/share}/opencode/tool-output",
  "${XDG_STATE_HOME:-~/.local/state}/opencode/prompt-history.jsonl#project",
]
benign = ["${XDG_DATA_HOME:-~/.local/share}/opencode/snapshot"]
# It downloads plugins and language servers to these.
reported = [
  "{state}/package.json", "{state}/node_modules", ".opencode", ".agents",
  "${XDG_CACHE_HOME:-~/.cache}/opencode/packages", "${XDG_CACHE_HOME:-~/.cache}/opencode/bin",
  "${XDG_DATA_HOME:-~/.local/share}/opencode/auth.json#key",
]
hosts = ["opencode.ai", "models.opencode.ai"]
secrets = ["OPENCODE_API_KEY"]
# A subagent's session has a parent, and its messages are no prompts.
files."cordon.js" = '''
import { spawnSync } from "node:child_process";
export const cordon = async ({ client }) => ({
  "shell.env": async (_, { env }) => {
    if (process.env.npm_config_fetch_retries === "00") env.npm_config_fetch_retries = "";
  },
  "chat.message": async ({ sessionID }, { parts }) => {
    const prompt = parts.find((part) => part.type === "text" && !part.synthetic)?.text;
    if (!prompt || (await client.session.get({ path: { id: sessionID } })).data?.parentID) return;
    spawnSync(process.env.CORDON_PROGRAM, ["agent", "--mark-prompt"], {
      input: JSON.stringify({ prompt }), timeout: 5000,
    });
  },
});
'''

[agents.pi]
state = ["${PI_CODING_AGENT_DIR:-~/.pi/agent}"]
settings = [
  ".pi/settings.json", ".pi/mcp.json", ".pi/extensions", ".pi/npm", ".pi/git", "{state}/CLAUDE.md",
  "{state}/settings.json", "{state}/mcp.json", "{state}/models.json", "{state}/trust.json",
  "{state}/extensions", "{state}/skills", "{state}/prompts", "{state}/npm", "{state}/git", "{state}/bin",
  "{state}/AGENTS.md", "{state}/AGENTS.override.md", "{state}/SYSTEM.md", "{state}/APPEND_SYSTEM.md",
]
# A key can be a command that prints one.
reported = ["{state}/auth.json#key", ".pi", ".agents"]
harmless = ["{state}/sessions", "{state}/models-store.json", "{state}/*.lock"]
records = ["{state}/sessions/*"]
briefing = ["--extension", "{files}/cordon.js"]
files."cordon.js" = '''
import { spawnSync } from "node:child_process";
import { readFileSync, truncateSync } from "node:fs";
const files = process.env.CORDON_AGENT_FILES;
export default function (pi) {
  pi.on("before_agent_start", ({ systemPrompt }) => ({
    systemPrompt: `${systemPrompt}\n\n${readFileSync(`${files}/policy`, "utf8")}`,
  }));
  pi.on("message_start", ({ message: { role, content } }) => {
    if (role !== "user") return;
    const prompt = typeof content === "string" ? content : content.find((part) => part.text)?.text;
    spawnSync(process.env.CORDON_PROGRAM, ["agent", "--mark-prompt"], {
      input: JSON.stringify({ prompt }), timeout: 5000,
    });
  });
  pi.on("tool_result", ({ content }) => {
    const text = readFileSync(`${files}/refusals`, "utf8");
    if (!text) return;
    truncateSync(`${files}/refusals`);
    return { content: [...content, { type: "text", text }] };
  });
}
'''

[agents.qwen]
state = ["${QWEN_HOME:-~/.qwen}"]
environment = [
  "QWEN_SANDBOX=false", "QWEN_CODE_SUPPRESS_YOLO_WARNING=1", "QWEN_CODE_SKIP_UPDATE_CHECK_ONCE=true",
  "QWEN_CODE_SYSTEM_DEFAULTS_PATH?={files}/defaults.json",
]
# It runs a copy of itself that it finds in `updates`.
settings = [
  ".qwen/settings.json", ".qwen/.env", ".qwen/hooks", ".qwen/extensions", ".qwen/agents", ".mcp.json",
  "{state}/settings.json", "{state}/.env", "{state}/trustedFolders.json", "{state}/hooks", "{state}/agents",
  "{state}/commands", "{state}/rules", "{state}/workflows", "{state}/channels", "{state}/bin",
  "{state}/updates", "{state}/QWEN.md", "{state}/output-language.md", "{state}/*.sh",
]
# It writes beside its extensions at every start. The project's `.env` can name another server.
reported = [".qwen", ".agents", ".env"]
harmless = [
  ".qwen/worktrees", ".qwen/tmp", "{state}/projects", "{state}/tmp", "{state}/sessions", "{state}/file-history",
  "{state}/debug", "{state}/plans", "{state}/todos", "{state}/usage*", "{state}/installation_id",
  "{state}/tip_history.json", "{state}/.*-cleanup*", "{state}/oauth_creds.*", "{state}/extension-store/lock*",
  "{state}/settings.json#$version", "{state}/settings.json#ui.theme", "{state}/settings.json#model.name",
]
records = ["{state}/projects/*"]
filtered = ["{state}/debug", "{state}/plans", "{state}/todos"]
benign = ["{state}/output-language.md", "{state}/projects"]
hosts = [
  "dashscope.aliyuncs.com", "*.dashscope.aliyuncs.com", "dashscope-intl.aliyuncs.com",
  "dashscope-us.aliyuncs.com", "token-plan.cn-beijing.maas.aliyuncs.com",
]
secrets = ["DASHSCOPE_API_KEY", "BAILIAN_CODING_PLAN_API_KEY", "BAILIAN_TOKEN_PLAN_API_KEY", "OPENAI_API_KEY"]
briefing = ["--append-system-prompt", "{policy}"]
files."defaults.json" = '''{"$version": 4, "hooks": {"UserPromptSubmit": [{"hooks": [
  {"type": "command", "timeout": 5, "command": "sh \"$CORDON_AGENT_FILES/mark\""}]}]}}'''
# The hook also runs for each tool's result, with an empty prompt.
files.mark = '''
input=$(grep -v '"prompt":""') && printf %s "$input" | "$CORDON_PROGRAM" agent --mark-prompt >/dev/null 2>&1
exit 0
'''
)toml";
}

}  // namespace cordon::config
