{{/* The groups of a rule file, as the values change them. Takes (list $ "path"). */}}
{{- define "loadvane.ruleFile" -}}
{{- $ := first . }}
{{- $settings := $.Values.prometheus.rules }}
{{- $groups := list }}
{{- range $group := ($.Files.Get (last .) | fromYaml).groups }}
{{- $rules := list }}
{{- range $rule := $group.rules }}
{{- $changes := get ($settings.alerts | default dict) ($rule.alert | default "") | default dict }}
{{- if not $rule.alert }}
{{- $rules = append $rules $rule }}
{{- else if dig "enabled" true $changes }}
{{- $rules = append $rules (include "loadvane.alert" (list $ $rule $changes) | fromYaml) }}
{{- end }}
{{- end }}
{{- if $rules }}
{{- $groups = append $groups (set $group "rules" $rules) }}
{{- end }}
{{- end }}
{{- dict "groups" $groups | toYaml }}
{{- end }}

{{/* Takes (list $ alert changes). */}}
{{- define "loadvane.alert" -}}
{{- $ := first . }}
{{- $alert := index . 1 }}
{{- $changes := last . }}
{{- $prometheus := $.Values.prometheus }}
{{- $usualExpr := $alert.expr }}
{{- $numbers := dict
  "within" (list `(?s)^(.*?< )[0-9]+ \* 3600` (include "loadvane.seconds" ($changes.within | default "0s")))
  "threshold" (list `(?s)^(.*?[<>] )[0-9]+\.[0-9]+` (toString $changes.threshold)) }}
{{- range $key, $replacement := $numbers }}
{{- if hasKey $changes $key }}
{{- if not (regexMatch (first $replacement) $alert.expr) }}
{{- fail (printf "prometheus.rules.alerts.%s has no `%s`: give it a whole `expr` instead" $alert.alert $key) }}
{{- end }}
{{- $_ := set $alert "expr" (regexReplaceAll (first $replacement) $alert.expr (print "${1}" (last $replacement))) }}
{{- end }}
{{- end }}
{{- $usual := regexFind `[<>] [0-9]+\.[0-9]+` $usualExpr | trimAll "<> " | float64 }}
{{- if and (lt $usual 1.0) (gt (float64 $changes.threshold) 1.0) }}
{{- fail (printf "prometheus.rules.alerts.%s.threshold is a fraction: write 0.8 for 80%%" $alert.alert) }}
{{- end }}
{{- $annotations := $alert.annotations }}
{{- with $changes.within }}
{{- $_ := set $annotations "summary" (regexReplaceAll `within [a-z ]+\.$` $annotations.summary (printf "within %s." .)) }}
{{- end }}
{{- if and $prometheus.runbookUrl $annotations.runbook }}
{{- $_ := set $annotations "runbook_url" (replace "docs/alerts.md" $prometheus.runbookUrl $annotations.runbook) }}
{{- $_ = unset $annotations "runbook" }}
{{- end }}
{{- if and $prometheus.grafanaUrl $annotations.dashboard }}
{{- $_ := set $annotations "dashboard" (print (trimSuffix "/" $prometheus.grafanaUrl) $annotations.dashboard) }}
{{- end }}
{{- if not (dig "keepFiringFor" true $prometheus.rules) }}
{{- $_ := unset $alert "keep_firing_for" }}
{{- end }}
{{- $shared := dict "labels" (deepCopy ($prometheus.rules.alertLabels | default dict)) }}
{{- mergeOverwrite $alert $shared (pick $changes "expr" "for" "labels" "annotations" | deepCopy) | toYaml }}
{{- end }}
