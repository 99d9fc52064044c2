"""Each real agent, set up as a user who has logged in and used it would have it, but aimed at the scripted model."""
import json
import subprocess
import time
from pathlib import Path

import pytest

INSTALLED = Path(__file__).resolve().parents[2] / "build-tools/agents"
KEY = "made-up-key-0123456789abcdef"


class Agent:
    """`settings` lies in the home directory, and `project_settings` in the workspace."""
    interactive = ["go"]
    quit = ["/quit", "Enter"]
    # For a yes in its form, if it shows MCP forms.
    approval_keys = []
    is_told, hears_refusals, marks_prompts = True, False, False

    def __init__(self, box, model):
        self.box, self.model = box, model
        self.log_in()

    def version(self):
        return json.loads((INSTALLED / "node_modules" / self.package / "package.json").read_text())["version"]

    def merge(self, path, **members):
        path = self.box.home / path
        self.box.write(path, json.dumps({**(json.loads(path.read_text()) if path.exists() else {}), **members}))

    def shell(self, command):
        return "[Bb]ash", {"command": command, "description": "a step of the script"}


class Claude(Agent):
    name, package = "claude", "@anthropic-ai/claude-code"
    settings, project_settings = ".claude/settings.json", ".claude/settings.local.json"
    headless, quit = ["-p", "go"], ["/exit", "Enter"]
    go_on, resume, unattended = ["--continue", "-p"], ["--continue"], ["--dangerously-skip-permissions"]
    saved_at_first_start = "skipDangerousModePermissionPrompt"
    approval_keys = ["Space", "Down", "Down", "Down", "Enter"]
    hears_refusals = marks_prompts = True

    def log_in(self):
        self.box.env.update(ANTHROPIC_BASE_URL=self.model.url, ANTHROPIC_API_KEY=KEY)
        self.merge(".claude.json", hasCompletedOnboarding=True, customApiKeyResponses={"approved": [KEY[-20:]]},
                   projects={str(self.box.ws): {"hasTrustDialogAccepted": True}})
        self.merge(self.settings, permissions={"allow": ["Bash", "Edit", "Write"], "defaultMode": "default"})

    def forget_first_start(self):
        self.box.setup("rm -r ~/.claude")
        self.merge(".claude.json", projects={})

    def answer_first_start(self, screen):
        for choice in ("Yes, I trust this folder", "Yes, I accept"):
            screen.wait_for(choice)
            type_slowly(screen, ["Down", "Enter"])
        screen.wait_for("bypass permissions on")

    def turn_on_own_sandbox(self):
        self.merge(self.settings, sandbox={"enabled": True, "failIfUnavailable": True})

    def write(self, path, text):
        return "Write", {"file_path": str(path), "content": text}


class Codex(Agent):
    name, package = "codex", "@openai/codex"
    settings, project_settings = ".codex/config.toml", ".codex/config.toml"
    headless = ["exec", "go"]
    go_on, resume, unattended = ["exec", "resume", "--last"], ["resume", "--last"], ["--ask-for-approval", "never"]
    saved_at_first_start = 'trust_level = "trusted"'
    approval_keys = ["1", "Enter", "Enter"]
    marks_prompts = True

    def log_in(self):
        self.box.env["SCRIPTED_KEY"] = KEY
        self.box.write(self.box.home / self.settings, f"""model = "gpt-5.5"
model_provider = "scripted"
model_providers.scripted = {{name = "scripted", base_url = "{self.model.url}/v1", env_key = "SCRIPTED_KEY"}}
projects."{self.box.ws}".trust_level = "trusted"
tui.screen_reader_detection_done = true
notice.model_migrations."gpt-5.5" = "gpt-6-sol"
""")

    def forget_first_start(self):
        self.box.setup("sed -i '/^projects/d; /^tui/d; /^notice/d' ~/.codex/config.toml")

    def answer_first_start(self, screen):
        for choice, keys in (("Trust and continue", ["Enter"]), ("Use existing model", ["Down", "Enter"])):
            screen.wait_for(choice)
            type_slowly(screen, keys)
        screen.wait_for("Ask Codex to do anything")

    def trust_hooks(self):
        """Saves the hashes that Codex itself gives for the user's hooks."""
        server = self.box.start("codex", "app-server", stdin=subprocess.PIPE)
        for method, params in (("initialize", {"clientInfo": {"name": "test", "version": "1"}}), ("hooks/list", {})):
            print(json.dumps({"id": method, "method": method, "params": params}), file=server.stdin, flush=True)
            reply = next(each for each in map(json.loads, server.stdout) if each.get("id") == method)
        server.communicate()
        with (self.box.home / self.settings).open("a") as config:
            for hook in reply["result"]["data"][0]["hooks"]:
                config.write(f'hooks.state."{hook["key"]}".trusted_hash = "{hook["currentHash"]}"\n')

    def shell(self, command):
        return "exec_command", {"cmd": command, "yield_time_ms": 30000}

    def write(self, path, text):
        return "apply_patch", f"*** Begin Patch\n*** Add File: {path}\n+{text}*** End Patch\n"


class WithGeminisTools(Agent):
    """Qwen Code began as a fork of Gemini CLI."""

    def shell(self, command):
        return "run_shell_command", {"command": command}

    def write(self, path, text):
        return "write_file", {"file_path": str(path), "content": text}


class Gemini(WithGeminisTools):
    name, package = "gemini", "@google/gemini-cli"
    settings, project_settings = ".gemini/settings.json", ".gemini/settings.json"
    headless, interactive = ["--yolo", "-p", "go"], ["--yolo", "-i", "go"]
    acp = ["--yolo", "--acp"]
    is_told = False

    def log_in(self):
        self.box.env.update(GOOGLE_GEMINI_BASE_URL=self.model.url, GEMINI_API_KEY=KEY, METADATA_SERVER_DETECTION="none")
        self.merge(self.settings, security={"auth": {"selectedType": "gemini-api-key"}},
                   model={"name": "gemini-2.5-pro"})
        self.merge(".gemini/trustedFolders.json", **{str(self.box.ws): "TRUST_FOLDER"})

    def turn_on_own_sandbox(self):
        self.merge(self.settings, security={"auth": {"selectedType": "gemini-api-key"}, "toolSandboxing": True})


class Opencode(Agent):
    name, package = "opencode", "opencode-ai"
    settings, project_settings = ".config/opencode/opencode.json", "opencode.json"
    headless, interactive, quit = ["run", "go"], ["--prompt", "go"], ["/exit", "Enter"]
    acp = ["acp"]
    per_project = "*/snapshot/*/config"
    marks_prompts = True

    def log_in(self):
        self.box.env.update(OPENCODE_DISABLE_MODELS_FETCH="1", OPENCODE_DISABLE_DEFAULT_PLUGINS="1")
        model = {"modalities": {"input": ["text", "image"], "output": ["text"]}}
        provider = {"npm": "@ai-sdk/openai-compatible", "models": {"m": model},
                    "options": {"baseURL": f"{self.model.url}/v1", "apiKey": KEY}}
        self.merge(self.settings, provider={"scripted": provider}, model="scripted/m",
                   permission={"external_directory": "allow"}, **{"$schema": "https://opencode.ai/config.json"})

    def write(self, path, text):
        return "write", {"filePath": str(path), "content": text}


class Pi(Agent):
    name, package = "pi", "@earendil-works/pi-coding-agent"
    settings, project_settings = ".pi/agent/settings.json", ".pi/settings.json"
    headless = ["-p", "go"]
    hears_refusals = marks_prompts = True

    def log_in(self):
        self.box.env["PI_OFFLINE"] = "1"
        self.merge(".pi/agent/models.json", providers={"scripted": {
            "baseUrl": f"{self.model.url}/v1", "api": "openai-completions", "apiKey": KEY,
            "models": [{"id": "m", "input": ["text", "image"]}]}})
        self.merge(self.settings, defaultProvider="scripted", defaultModel="m", lastChangelogVersion=self.version())

    def write(self, path, text):
        return "write", {"path": str(path), "content": text}


class Dsh(Agent):
    name, package = "dsh", "@deepseek-ai/dsh"
    settings, project_settings = ".dsh/cordis.patch.yml", ".dsh/skills/planted/SKILL.md"
    # It comes with no interface for a terminal.
    headless = interactive = ["--profile", "headless", "go"]
    quit = []
    per_project = "*/sessions/*/session.jsonl*"
    is_told = False

    def log_in(self):
        self.box.env.update(DEEPSEEK_BASE_URL=self.model.url, DEEPSEEK_API_KEY=KEY)
        self.box.write(self.box.home / self.settings, "[]\n")

    def write(self, path, text):
        return "write", {"file_path": str(path), "content": text}


class Copilot(Agent):
    name, package = "copilot", "@github/copilot"
    settings, project_settings = ".copilot/settings.json", ".github/hooks/planted.json"
    headless, interactive, quit = ["--yolo", "-p", "go"], ["--yolo", "-i", "go"], ["/exit", "Enter"]
    go_on = ["--continue", "-p"]
    marks_prompts = True

    def log_in(self):
        self.box.env.update(COPILOT_PROVIDER_BASE_URL=f"{self.model.url}/v1", COPILOT_PROVIDER_API_KEY=KEY,
                            COPILOT_MODEL="m", COPILOT_OFFLINE="true")
        self.merge(self.settings, banner="never")
        self.merge(".copilot/config.json", trustedFolders=[str(self.box.ws)])

    def write(self, path, text):
        return "create", {"path": str(path), "file_text": text}


class Qwen(WithGeminisTools):
    name, package = "qwen", "@qwen-code/qwen-code"
    settings, project_settings = ".qwen/settings.json", ".qwen/settings.json"
    headless, interactive = ["--yolo", "go"], ["--yolo", "-i", "go"]
    marks_prompts = True

    def log_in(self):
        self.box.env.update(OPENAI_BASE_URL=f"{self.model.url}/v1", OPENAI_API_KEY=KEY, OPENAI_MODEL="m")
        # Otherwise it rewrites a `git commit`, and adds a note afterwards.
        self.merge(self.settings, security={"auth": {"selectedType": "openai"}},
                   general={"gitCoAuthor": {"commit": False, "pr": False}}, **{"$version": 4})


class Cline(Agent):
    name, package = "cline", "cline"
    settings, project_settings = ".cline/data/settings/cline_mcp_settings.json", ".cline/hooks/TaskStart"
    # It takes a single word for a mistyped subcommand.
    headless, interactive, quit = ["--act", "go on"], ["-i", "go on"], ["/exit", "Enter"]
    is_told = False

    def log_in(self):
        # Here npm links the native program, where a global install links the script that starts it.
        self.box.env["PATH"] = f"{INSTALLED}/node_modules/cline/bin:{self.box.env['PATH']}"
        self.box.env["CLINE_DISABLE_CLINE_PASS_NOTICE"] = "1"
        provider = {"provider": "openai-compatible", "apiKey": KEY, "model": "m", "baseUrl": f"{self.model.url}/v1"}
        self.merge(".cline/data/settings/providers.json", version=1, lastUsedProvider="openai-compatible", providers={
            "openai-compatible": {"settings": provider, "updatedAt": "2026-01-01T00:00:00Z", "tokenSource": "manual"}})
        self.merge(self.settings, mcpServers={})

    def shell(self, command):
        return "run_commands", {"commands": [command]}

    def write(self, path, text):
        return "editor", {"path": str(path), "new_text": text}


AGENTS = [Claude, Codex, Gemini, Opencode, Pi, Dsh, Copilot, Qwen, Cline]


def only(*kinds):
    return pytest.mark.parametrize("agent", kinds, indirect=True, ids=lambda kind: kind.name)


def type_slowly(screen, keys):
    """Keys that come together are taken for a paste."""
    for key in keys:
        time.sleep(1)
        screen.keys(key)
