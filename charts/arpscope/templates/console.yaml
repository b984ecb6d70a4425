{{- if (.Values.console).enabled }}
{{- /* An upgrade with --reuse-values, from a release that had no console, brings none of values.yaml's defaults. */}}
{{- $console := deepCopy .Values.console }}
{{- $_ := set $console "persistence" (mergeOverwrite (dict "enabled" true "size" "10Gi") ($console.persistence | default dict)) }}
{{- $_ := set $console "nodeSelector" (dig "nodeSelector" (dict "kubernetes.io/os" "linux") $console) }}
{{- $_ := set $console "podAnnotations" ($console.podAnnotations | default dict) }}
{{- $replicas := int (dig "replicas" 1 $console) }}
{{- $oidc := $console.oidc | default dict }}
{{- $host := ($console.ingress).host }}
{{- if and (gt $replicas 1) (not $console.databaseSecret) }}
{{- fail "console.replicas above 1 needs PostgreSQL: set console.databaseSecret" }}
{{- end }}
{{- if and $oidc.issuer (not (and $oidc.clientId (or $console.url $host))) }}
{{- fail "console.oidc.issuer needs console.oidc.clientId, and console.ingress.host or console.url" }}
{{- end }}
# Its pods' names are fixed, so that RBAC can let viewers forward a port to these and to no others.
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "arpscope.consoleMetadata" . | nindent 2 }}
spec:
  replicas: {{ $replicas }}
  serviceName: arpscope-console
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "arpscope.selector" (list . "console") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "arpscope.labels" (list . "console") | nindent 8 }}
      annotations: {{ include "arpscope.podAnnotations" (list . $console 9715) }}
    spec:
      serviceAccountName: arpscope-console
      {{- include "arpscope.pod" (list . $console (include "arpscope.controlPlaneTolerations" . | fromYamlArray)) | nindent 6 }}
      affinity: {{- include "arpscope.centralAffinity" (list . "console") | nindent 8 }}
      containers:
        - name: console
          {{- include "arpscope.container" (list . $console list) | nindent 10 }}
          command: [arpscope-console]
          args:
            - --namespace={{ .Release.Namespace }}
            - --listen=[::]:9713
            - --metrics-listen=[::]:9715
            - --log-format={{ .Values.log.format }}
            - --log-level={{ .Values.log.level }}
            {{- $flags := dict "retention" $console.retention "guest-retention" $console.guestRetention "replaces-cluster" $console.replacesCluster }}
            {{- range $flag, $count := dict "max-sites" $console.maxSites "max-machines" $console.maxMachines }}
            {{- $_ := set $flags $flag (and $count (toString (int $count))) }}
            {{- end }}
            {{- $_ := set $flags "url" ($console.url | default (and $host (print "https://" $host))) }}
            {{- if $oidc.issuer }}
            {{- if $oidc.trustEmail }}
            - --oidc-trust-email
            {{- end }}
            {{- $_ := merge $flags (dict "oidc-issuer" $oidc.issuer "oidc-client-id" $oidc.clientId) }}
            {{- $_ := merge $flags (dict "oidc-scopes" (join "," $oidc.scopes) "oidc-username-claim" $oidc.usernameClaim "oidc-groups-claim" $oidc.groupsClaim) }}
            {{- $_ := set $flags "oidc-ca-file" (and $oidc.caConfigMap "/oidc/ca.crt") }}
            - {{ printf "--oidc-prefix=%s" (dig "prefix" "oidc:" $oidc) | quote }}
            {{- end }}
            {{- range $flag, $value := $flags }}
            {{- with $value }}
            - {{ printf "--%s=%s" $flag . | quote }}
            {{- end }}
            {{- end }}
          env:
            {{- with $console.databaseSecret }}
            - {name: ARPSCOPE_DATABASE, valueFrom: {secretKeyRef: {name: {{ quote . }}, key: url}}}
            {{- else }}
            - {name: ARPSCOPE_DATABASE, value: {{ $console.persistence.file | default "history.db" | print "sqlite:/database/" | quote }}}
            {{- end }}
            {{- if $console.notifySecret }}
            - {name: ARPSCOPE_NOTIFY_FILE, value: /notify/notify.yaml}
            {{- end }}
            {{- with $oidc.clientSecret }}
            - {name: ARPSCOPE_OIDC_CLIENT_SECRET, valueFrom: {secretKeyRef: {name: {{ quote . }}, key: secret}}}
            {{- end }}
          ports:
            - {name: http, containerPort: 9713}
            - {name: metrics, containerPort: 9715}
          {{- include "arpscope.probes" "http" | nindent 10 }}
          volumeMounts:
            - {name: database, mountPath: /database}
            {{- if $console.notifySecret }}
            - {name: notify, mountPath: /notify, readOnly: true}
            {{- end }}
            {{- if $oidc.caConfigMap }}
            - {name: oidc, mountPath: /oidc}
            {{- end }}
      volumes:
        - name: database
          {{- if $console.databaseSecret }}
          secret: {secretName: {{ quote $console.databaseSecret }}}
          {{- else if $console.persistence.enabled }}
          persistentVolumeClaim: {claimName: {{ $console.persistence.existingClaim | default "arpscope-console" | quote }}}
          {{- else }}
          emptyDir: {}
          {{- end }}
        {{- with $console.notifySecret }}
        - {name: notify, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- with $oidc.caConfigMap }}
        - {name: oidc, configMap: {name: {{ quote . }}}}
        {{- end }}
{{- with $console.persistence }}
{{- if and .enabled (not .existingClaim) (not $console.databaseSecret) }}
{{- /* A claim can't shrink or change its class, so one that exists keeps those. Someone may have enlarged it by hand. */}}
{{- $size := .size }}
{{- $class := .storageClass }}
{{- with (lookup "v1" "PersistentVolumeClaim" $.Release.Namespace "arpscope-console").spec }}
{{- $class = .storageClassName }}
{{- if gt (include "arpscope.bytes" .resources.requests.storage | float64) (include "arpscope.bytes" $size | float64) }}
{{- $size = .resources.requests.storage }}
{{- end }}
{{- end }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "arpscope.consoleMetadata" $ | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: {{ quote $size }}}}
  {{- with $class }}
  storageClassName: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata: {{- include "arpscope.consoleMetadata" . | nindent 2 }}
spec:
  selector: {{- include "arpscope.selector" (list . "console") | nindent 4 }}
  ports:
    - {name: http, port: 9713, targetPort: http}
{{- if $host }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "arpscope.consoleMetadata" . | nindent 2 }}
  annotations: {{ $console.ingress.annotations | default dict | toJson }}
spec:
  {{- with $console.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ quote $host }}]
      {{- with $console.ingress.tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: arpscope-console, port: {name: http}}}}
{{- end }}
{{- end }}
