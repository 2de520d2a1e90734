{{- /*
Renders nothing, and stops an upgrade that would lose a port.

With HTTP/3, a TCP and a UDP port have one number. Server-side apply tells them apart. A client-side patch, which is all
that Helm 3 has, merges ports by number alone: it leaves such a pair as it is, but turns a new pair into one UDP port.
No manifest can avoid that, so the pair must be in the cluster before the upgrade.
*/ -}}

{{- /* Takes a list of ports. Gives the same text for any two lists that a patch has no need to change. */ -}}
{{- define "berth.portSummary" -}}
{{- range . -}}
{{ .name }}:{{ int (.port | default .containerPort) }}/{{ .protocol | default "TCP" }};
{{- end -}}
{{- end -}}

{{- /* Takes an object from the cluster. Empty unless its ports were set by server-side apply. */ -}}
{{- define "berth.hasAppliedPorts" -}}
{{- range .metadata.managedFields -}}
{{- if and (eq .operation "Apply") (contains "f:ports" (toJson .fieldsV1)) }}true{{ end -}}
{{- end -}}
{{- end -}}

{{- /* Takes `root`, `kind`, `name` and the wanted `ports`. Gives the command that the object needs first, if any. */ -}}
{{- define "berth.portCommand" -}}
{{- $isService := eq .kind "Service" -}}
{{- $namespace := .root.Release.Namespace -}}
{{- $live := lookup (ternary "v1" "apps/v1" $isService) .kind $namespace .name -}}
{{- if $live -}}
  {{- $path := "/spec/ports" -}}
  {{- $livePorts := $live.spec.ports -}}
  {{- if not $isService -}}
    {{- $path = "/spec/template/spec/containers/0/ports" -}}
    {{- $livePorts = (first $live.spec.template.spec.containers).ports -}}
  {{- end -}}
  {{- $wanted := fromYamlArray .ports -}}
  {{- $differs := ne (include "berth.portSummary" $livePorts) (include "berth.portSummary" $wanted) -}}
  {{- $helmCanApply := semverCompare ">=4.0.0-0" .root.Capabilities.HelmVersion.Version -}}
  {{- $isServerSide := and $helmCanApply (include "berth.hasAppliedPorts" $live) -}}
  {{- if and $differs (not $isServerSide) -}}
    {{- $patch := list (dict "op" "replace" "path" $path "value" $wanted) | toJson -}}
    {{- /* As Helm's own fields, or a later server-side apply could not remove them. */ -}}
    kubectl --namespace {{ $namespace }} patch {{ lower .kind }} {{ .name }} --field-manager=helm --type=json --patch {{ squote $patch }}
  {{- end -}}
{{- end -}}
{{- end -}}

{{- if .Values.tls.http3 -}}
  {{- $name := include "berth.name" . -}}
  {{- $ports := include "berth.servicePorts" (dict "port" .Values.service.port "http3" true) -}}
  {{- $objects := list
    (dict "kind" "Deployment" "name" $name "ports" (include "berth.containerPorts" .))
    (dict "kind" "Service" "name" $name "ports" $ports)
  -}}
  {{- if include "berth.relay.enabled" . -}}
    {{- $name = include "berth.relay.name" . -}}
    {{- $ports = include "berth.servicePorts" (dict "port" .Values.relay.service.port "http3" true) -}}
    {{- $objects = append $objects (dict "kind" "Deployment" "name" $name "ports" (include "berth.relay.containerPorts" .)) -}}
    {{- $objects = append $objects (dict "kind" "Service" "name" $name "ports" $ports) -}}
  {{- end -}}

  {{- $commands := list -}}
  {{- range $objects -}}
    {{- $commands = append $commands (include "berth.portCommand" (set . "root" $)) -}}
  {{- end -}}
  {{- with compact $commands -}}
    {{- $cause := "HTTP/3 needs a TCP and a UDP port with one number, and this upgrade's client-side patch would lose one of them." -}}
    {{- fail (printf "%s Nothing was changed. Run these commands, and then upgrade again:\n\n%s" $cause (join "\n" .)) -}}
  {{- end -}}
{{- end -}}
