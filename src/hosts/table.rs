//! The table of hosts. A new host is a new row here, and a row in `docs/install.md`.

use super::place::Base::{AppData, Config, Home, Store, Variable};
use super::place::at;
use super::{Host, Syntax};

/// The shape that Claude Desktop began, and most hosts took over.
const USUAL: Host =
    Host { id: "", title: "", places: &[], project: None, key: "mcpServers", syntax: Syntax::Json, typed: false };

pub static HOSTS: &[Host] = &[
    Host {
        id: "claude-desktop",
        title: "Claude Desktop",
        places: &[
            at(Store("Claude_"), "Claude", "claude_desktop_config.json"),
            at(AppData, "Claude", "claude_desktop_config.json"),
        ],
        syntax: Syntax::StrictJson,
        ..USUAL
    },
    Host {
        id: "claude-code",
        title: "Claude Code",
        places: &[at(Variable("CLAUDE_CONFIG_DIR"), "", ".claude.json"), at(Home, "", ".claude.json")],
        project: Some(".mcp.json"),
        syntax: Syntax::StrictJson,
        typed: true,
        ..USUAL
    },
    Host {
        id: "cursor",
        title: "Cursor",
        places: &[at(Home, ".cursor", "mcp.json")],
        project: Some(".cursor/mcp.json"),
        ..USUAL
    },
    Host {
        id: "vscode",
        title: "VS Code",
        places: &[at(AppData, "Code", "User/mcp.json")],
        project: Some(".vscode/mcp.json"),
        key: "servers",
        typed: true,
        ..USUAL
    },
    Host { id: "windsurf", title: "Windsurf", places: &[at(Home, ".codeium/windsurf", "mcp_config.json")], ..USUAL },
    Host {
        id: "cline",
        title: "Cline",
        places: &[
            at(Variable("CLINE_DIR"), "", "data/settings/cline_mcp_settings.json"),
            at(Home, ".cline", "data/settings/cline_mcp_settings.json"),
            at(AppData, "Code/User/globalStorage/saoudrizwan.claude-dev", "settings/cline_mcp_settings.json"),
        ],
        syntax: Syntax::StrictJson,
        ..USUAL
    },
    Host {
        id: "roo-code",
        title: "Roo Code",
        places: &[at(AppData, "Code/User/globalStorage/rooveterinaryinc.roo-cline", "settings/mcp_settings.json")],
        project: Some(".roo/mcp.json"),
        syntax: Syntax::StrictJson,
        ..USUAL
    },
    Host {
        id: "codex",
        title: "Codex",
        places: &[at(Variable("CODEX_HOME"), "", "config.toml"), at(Home, ".codex", "config.toml")],
        project: Some(".codex/config.toml"),
        key: "mcp_servers",
        syntax: Syntax::Toml,
        ..USUAL
    },
    Host {
        id: "gemini-cli",
        title: "Gemini CLI",
        places: &[at(Variable("GEMINI_CLI_HOME"), ".gemini", "settings.json"), at(Home, ".gemini", "settings.json")],
        project: Some(".gemini/settings.json"),
        ..USUAL
    },
    Host {
        id: "zed",
        title: "Zed",
        places: &[at(Config, "zed", "settings.json")],
        project: Some(".zed/settings.json"),
        key: "context_servers",
        ..USUAL
    },
];
