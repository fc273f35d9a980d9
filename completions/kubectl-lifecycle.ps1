# Completes `kubectl-lifecycle` in PowerShell:
#   kubectl lifecycle completion powershell | Out-String | Invoke-Expression

Register-ArgumentCompleter -Native -CommandName kubectl-lifecycle -ScriptBlock {
    param($word, $command, $cursor)

    $words = @($command.CommandElements | Select-Object -Skip 1 |
            Where-Object { $_.Extent.StartOffset -lt $cursor } |
            ForEach-Object { $_.Extent.Text.Trim("'", '"') })
    if ($word -eq '') {
        # Before 7.3, an empty argument is dropped on its way to a program.
        $keepsEmpty = $PSNativeCommandArgumentPassing -in 'Standard', 'Windows'
        $words += $(if ($keepsEmpty) { '' } else { '""' })
    }
    $flag = if ($word -match '^-[^=]*=') { $Matches[0] } else { '' }

    # With no result, PowerShell offers files.
    kubectl-lifecycle __complete '--' @words 2>$null | Where-Object { $_ -notlike ':*' } | ForEach-Object {
        $value, $help = $_ -split "`t", 2
        $text = $flag + $value
        if ($text -match '[^\w./:=-]') { $text = "'" + ($text -replace "['\u2018-\u201b]", '$0$0') + "'" }
        [System.Management.Automation.CompletionResult]::new($text, $value, 'ParameterValue', $(if ($help) { $help } else { $value }))
    }
}
