//! Every key of toolyard's own, and every key that Claude Code documents, with what becomes of it.
//! `docs/settings-keys.md` lists the same keys, which a test checks.

/// What becomes of a key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Support {
    /// An object whose keys each have a place of their own in the table.
    Section,
    /// It is honoured in these files.
    Honoured(Files),
    /// It sets up something that toolyard does not have, or that the host decides.
    Meaningless,
    /// It would mean something here, but has no effect. The text says what to do instead.
    Unsupported(&'static str),
    /// Likewise, and it would forbid something.
    Unenforced(&'static str),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Files {
    /// All of them. The reader of the key leaves out any grant of a file that is not trusted.
    Any,
    Trusted,
    Managed,
    /// All but a project's, trusted or not.
    OutsideProject,
}

/// A key inside a section is written `section.key`.
const TABLE: &[(Support, &str)] = &[
    (
        Support::Section,
        "permissions sandbox sandbox.credentials sandbox.filesystem sandbox.network",
    ),
    (
        Support::Honoured(Files::Any),
        "formatVersion permissions.ask permissions.deny permissions.disableAutoMode disableAutoMode
         disableSkillShellExecution allowedMcpServers deniedMcpServers disabledMcpjsonServers
         sandbox.enabled sandbox.failIfUnavailable sandbox.autoAllowBashIfSandboxed
         sandbox.allowUnsandboxedCommands sandbox.excludedCommands sandbox.credentials.envVars
         sandbox.credentials.files sandbox.filesystem.allowRead sandbox.filesystem.allowWrite
         sandbox.filesystem.denyRead sandbox.filesystem.denyWrite sandbox.network.allowedDomains
         sandbox.network.deniedDomains sandbox.network.strictAllowlist
         sandbox.network.allowUnixSockets sandbox.network.allowAllUnixSockets
         sandbox.network.allowLocalBinding",
    ),
    (
        Support::Honoured(Files::Trusted),
        "permissions.allow permissions.defaultMode permissions.additionalDirectories
         permissions.disableBypassPermissionsMode hooks disableAllHooks allowedHttpHookUrls
         httpHookAllowedEnvVars statusLine triggers config lsp fileEncoding env passEnv
         enabledPlugins enabledMcpjsonServers enableAllProjectMcpServers trustMcpReadOnlyHints",
    ),
    (
        Support::Honoured(Files::Managed),
        "allowManagedHooksOnly allowManagedMcpServersOnly allowManagedPermissionRulesOnly
         disableSideloadFlags sandbox.filesystem.allowManagedReadPathsOnly
         sandbox.network.allowManagedDomainsOnly",
    ),
    (Support::Honoured(Files::OutsideProject), "pluginConfigs"),
    (
        Support::Unenforced("write deny or ask rules for what it forbids"),
        "autoMode disableWorkflows disallowedTools ignorePatterns skillOverrides",
    ),
    (Support::Unenforced("the session has all its tools; write deny rules instead"), "agent"),
    (
        Support::Unenforced("such calls ask, so allow none and do not bypass permissions"),
        "permissions.blockReadsOutsideWorkingDirectories
         permissions.blockWritesOutsideWorkingDirectories",
    ),
    (
        Support::Unenforced("the host or the command line chooses the model and its effort"),
        "allowedProviders availableModels deniedModels maxEffortLevel",
    ),
    (
        Support::Unenforced("name that proxy in the variable `HTTPS_PROXY`"),
        "sandbox.network.httpProxyPort sandbox.network.socksProxyPort",
    ),
    (
        Support::Unenforced("write the guards of these mods as hooks"),
        "appendPlugins prependPlugins",
    ),
    (Support::Unenforced("write `Read(…)` deny rules for those files"), "claudeMdExcludes"),
    (
        Support::Unenforced("set unwanted plugins to false in the managed `enabledPlugins`"),
        "blockedMarketplaces strictKnownMarketplaces",
    ),
    (
        Support::Unenforced("use `allowManagedHooksOnly`, `managed-mcp.json` and deny rules"),
        "strictPluginOnlyCustomization",
    ),
    (
        Support::Unenforced("put the policy into the managed settings files themselves"),
        "forceRemoteSettingsRefresh policyHelper wslInheritsWindowsSettings",
    ),
    (Support::Unenforced("start toolyard itself through that program"), "processWrapper"),
    (Support::Unsupported("put the rules into `permissions.allow`"), "allowedTools"),
    (Support::Unsupported("put the servers into `.mcp.json`"), "managedMcpServers mcpServers"),
    (Support::Unsupported("say it in `AGENTS.md`"), "claudeMd language outputStyle"),
    (
        Support::Unsupported("toolyard goes by its own defaults"),
        "bashOutputMaxChars plansDirectory skillListingBudgetFraction skillListingMaxDescChars
         taskOutputMaxChars worktree",
    ),
    (
        Support::Unsupported("put a command that needs it into `sandbox.excludedCommands`"),
        "sandbox.allowAppleEvents sandbox.allowNestedUserNamespaces
         sandbox.enableWeakerNetworkIsolation sandbox.filesystem.disabled
         sandbox.network.allowMachLookup sandbox.network.tlsTerminate
         sandbox.credentials.allowPlaintextInject sandbox.credentials.awsPairs
         sandbox.credentials.sigv4",
    ),
    (Support::Unsupported("put `bwrap` on `PATH`"), "sandbox.bwrapPath"),
    // The model and its account, which the host chooses.
    (
        Support::Meaningless,
        "advisorModel alwaysThinkingEnabled apiKeyHelper autoCompactEnabled autoCompactWindow
         autoContinueAtUsageLimit availableModelsMatch awsAuthRefresh awsCredentialExport
         effortLevel enforceAvailableModels fallbackModel fastMode fastModePerSessionOptIn
         forceLoginGatewayUrl forceLoginMethod forceLoginOrgUUID gatewayInternalNetworks
         gcpAuthRefresh idleCompaction model modelOverrides modelPicker modelPricing modelSettings
         promptCacheTtl subagentPromptCacheTtl switchModelsOnFlag teammateDefaultModel ultracode",
    ),
    // The user's interface, which the host draws.
    (
        Support::Meaningless,
        "$schema askUserQuestionTimeout autoConnectIde autoInstallIdeExtension autoScrollEnabled
         awaySummaryEnabled axScreenReader bashEditDiffEnabled companyAnnouncements
         copyFullResponse copyOnSelect defaultShell defaultToAgentsView dialogExpiry diffTool
         editorMode emojiCompletionEnabled externalEditorContext feedbackDrafts feedbackSurveyRate
         fileSuggestion footerLinksRegexes keybindingFlavor leftArrowOpensAgents maxProseWidth
         permissionExplainerEnabled preferredNotifChannel prefersReducedMotion
         promptSuggestionEnabled prStatusFooterEnabled prUrlTemplate respectGitignore
         respondToBashCommands showClearContextOnPlanAccept showThinkingSummaries showTurnDuration
         skipAutoPermissionPrompt skipDangerousModePermissionPrompt spellcheck spinnerTipsEnabled
         spinnerTipsOverride spinnerVerbs subagentStatusLine syntaxHighlightingDisabled
         teammateMode terminalProgressBarEnabled terminalTitleFromRename theme timeFormat timeZone
         tui verbose viewMode vimInsertModeRemaps voice voiceEnabled
         wheelScrollAccelerationEnabled",
    ),
    // Claude Code's own way of confining commands.
    (
        Support::Meaningless,
        "sandbox.enableWeakerNestedSandbox sandbox.ignoreViolations sandbox.ripgrep
         sandbox.socatPath",
    ),
    // Other parts of Claude Code.
    (
        Support::Meaningless,
        "agentPushNotifEnabled allowAllClaudeAiMcps allowClaudeInChromeWithManagedMcp
         allowedChannelPlugins attribution autoMemoryDirectory autoMemoryEnabled
         autoUpdatesChannel browserExternalPageTools channelsEnabled claudeInChromeDefaultEnabled
         cleanupPeriodDays crossSessionInbound desktopSessionCleanupPeriodDays disableAgentView
         disableArtifact disableBrowserExternalNavigation disableBundledSkills
         disableClaudeAiConnectors disableCommandPluginSources disableDeepLinkRegistration
         disableDesktopLocalSessions disableMobileSimulatorTools disableRemoteControl
         enableArtifact enableWorkflows extraKnownMarketplaces fileCheckpointingEnabled
         includeCoAuthoredBy includeGitInstructions inputNeededNotifEnabled isolatePeerMachines
         managedSourcesBehavior minimumVersion otelHeadersHelper parentSettingsBehavior
         pluginSuggestionMarketplaces pluginTrustMessage remote remoteControlAtStartup
         requiredMaximumVersion requiredMinimumVersion skipWebFetchPreflight sshConfigs
         sshHostAllowlist sshHostCommands syncClaudeAiPlugins syncClaudeAiSkills
         useAutoModeDuringPlan workflowKeywordTriggerEnabled workflowSizeGuideline",
    ),
];

/// Every key, in the order of the table.
pub(super) fn all() -> impl Iterator<Item = (&'static str, Support)> {
    TABLE.iter().flat_map(|(support, keys)| keys.split_whitespace().map(|key| (key, *support)))
}

pub(super) fn support_of(key: &str) -> Option<Support> {
    all().find(|(known, _)| *known == key).map(|(_, support)| support)
}
