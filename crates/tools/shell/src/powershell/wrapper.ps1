$ProgressPreference = 'SilentlyContinue'
[Console]::OutputEncoding = $OutputEncoding = [Text.UTF8Encoding]::new($false)
if ($PSStyle) { $PSStyle.OutputRendering = 'PlainText' }
$__toolyardFile, $__toolyardCommand = [IO.StreamReader]::new([Console]::OpenStandardInput()).ReadToEnd().Split([char]0)
$global:__toolyardOk = $true
try {
    $null = [ScriptBlock]::Create($__toolyardCommand)
    . ([ScriptBlock]::Create($__toolyardCommand + [char]10 + [char]10 + '$global:__toolyardOk = $?')) | Out-Default
} catch {
    [Console]::Error.WriteLine($_.ToString())
    exit 1
} finally {
    if ($__toolyardFile) {
        try {
            [IO.File]::WriteAllText($__toolyardFile, $ExecutionContext.SessionState.Path.CurrentFileSystemLocation.ProviderPath + [char]10)
        } catch {
            [Console]::Error.WriteLine('The directory could not be recorded: ' + $_.Exception.GetBaseException().Message)
        }
    }
}
if ($global:__toolyardOk) { exit 0 } elseif ($LASTEXITCODE) { exit $LASTEXITCODE } else { exit 1 }
