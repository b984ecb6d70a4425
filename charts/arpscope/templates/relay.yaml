{{- if (.Values.relay).hub }}
{{- /* An upgrade with --reuse-values, from a release that had no relay, brings none of values.yaml's defaults. */}}
{{- $relay := deepCopy .Values.relay }}
{{- $_ := set $relay "nodeSelector" (dig "nodeSelector" (dict "kubernetes.io/os" "linux") $relay) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: arpscope-relay
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "arpscope.labels" (list . "relay") | nindent 4 }}
spec:
  replicas: 1
  # Two relays would displace each other's requests. Unlike Recreate, this does not wait for a pod on a lost node to end.
  strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}
  selector:
    matchLabels: {{- include "arpscope.selector" (list . "relay") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "arpscope.labels" (list . "relay") | nindent 8 }}
      annotations: {{ $relay.podAnnotations | default dict | toJson }}
    spec:
      serviceAccountName: arpscope-relay
      {{- include "arpscope.pod" (list . $relay (include "arpscope.controllerTolerations" . | fromYamlArray)) | nindent 6 }}
      containers:
        - name: relay
          {{- include "arpscope.container" (list . $relay list) | nindent 10 }}
          command: [arpscope-console, relay]
          args:
            - {{ printf "--hub=%s" $relay.hub | quote }}
            - --token-file=/token/token
            {{- if $relay.caConfigMap }}
            - --ca-file=/ca/ca.crt
            {{- end }}
            {{- if $relay.allowEdits }}
            - --allow-edits
            {{- end }}
            - --log-format={{ .Values.log.format }}
            - --log-level={{ .Values.log.level }}
          env: {{ $relay.env | default list | toJson }}
          volumeMounts:
            - {name: token, mountPath: /token}
            {{- if $relay.caConfigMap }}
            - {name: ca, mountPath: /ca}
            {{- end }}
      volumes:
        - {name: token, secret: {secretName: {{ $relay.tokenSecret | default "arpscope-relay" | quote }}}}
        {{- with $relay.caConfigMap }}
        - {name: ca, configMap: {name: {{ quote . }}}}
        {{- end }}
{{- end }}
