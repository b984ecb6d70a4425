{{- if and .Values.agent.apiServer .Values.agent.kubeconfigSecret }}
{{- fail "set agent.apiServer or agent.kubeconfigSecret, not both: a kubeconfig names its own server" }}
{{- end }}
{{- $hasKubeconfig := or .Values.agent.apiServer .Values.agent.kubeconfigSecret -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: arpscope-agent
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "arpscope.labels" (list . "agent") | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "arpscope.selector" (list . "agent") | nindent 6 }}
  # Offline nodes use up maxUnavailable, and would stall an upgrade. They don't use up maxSurge. The
  # new agent sends nothing until the old one has stopped and let go of the port.
  updateStrategy:
    {{- if eq (.Values.agent.updateStrategy | default "") "OnDelete" }}
    type: OnDelete
    {{- else }}
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: {{ toJson .Values.agent.maxSurge }}
    {{- end }}
  minReadySeconds: {{ int .Values.agent.minReadySeconds }}
  template:
    metadata:
      labels: {{- include "arpscope.labels" (list . "agent") | nindent 8 }}
      annotations: {{ include "arpscope.podAnnotations" (list . .Values.agent .Values.agent.port) }}
    spec:
      serviceAccountName: arpscope-agent{{ if include "arpscope.ownAccount" . }}-login{{ end }}
      hostNetwork: true
      terminationGracePeriodSeconds: 10
      {{- include "arpscope.pod" (list . .Values.agent list) | nindent 6 }}
      {{- with .Values.agent.affinity }}
      affinity: {{ toJson . }}
      {{- end }}
      containers:
        # It declares no port: on the host's network that would keep a new pod from starting beside the old.
        - name: agent
          {{- include "arpscope.container" (list . .Values.agent (list "NET_RAW")) | nindent 10 }}
          command: [arpscope]
          args:
            - agent
            - --take-over
            # The controller passes agent.scan on, so that a risky change of it goes to a canary first.
            - --require-defaults
            - --listen=0.0.0.0:{{ int .Values.agent.port }}
            - --state-dir=/var/lib/arpscope
            - --max-bindings={{ int .Values.agent.maxBindings }}
            {{- include "arpscope.sharedArgs" . | nindent 12 }}
            {{- if include "arpscope.ownAccount" . }}
            - --account-namespace={{ include "arpscope.accountNamespace" . }}
            {{- end }}
            {{- if .Values.agent.requireSite }}
            - --require-site
            {{- end }}
            {{- if .Values.agent.deviceMetrics }}
            - --device-metrics
            {{- end }}
            {{- if .Values.agent.vendors }}
            - --vendor-file=/etc/arpscope/vendors
            {{- end }}
            {{- if .Values.agent.rules }}
            - --rules-file=/etc/arpscope-rules/rules
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            {{- if $hasKubeconfig }}
            - {name: KUBECONFIG, value: /etc/kubeconfig/kubeconfig}
            {{- end }}
            {{- with .Values.agent.apiServer }}
            # Restarts the agents when the address changes.
            - {name: API_SERVER, value: {{ quote . }}}
            {{- end }}
            {{- range .Values.agent.env }}
            - {{ toJson . }}
            {{- end }}
            {{- with .Values.agent.vendors }}
            # Restarts the agents when the file changes.
            - {name: VENDORS_DIGEST, value: {{ sha256sum . | quote }}}
            {{- end }}
            {{- with .Values.agent.rules }}
            - {name: RULES_DIGEST, value: {{ sha256sum . | quote }}}
            {{- end }}
          readinessProbe:
            httpGet: {host: 127.0.0.1, port: {{ int .Values.agent.port }}, path: /readyz}
            periodSeconds: 5
            timeoutSeconds: 3
            failureThreshold: 6
          livenessProbe:
            httpGet: {host: 127.0.0.1, port: {{ int .Values.agent.port }}, path: /healthz}
            periodSeconds: 30
            timeoutSeconds: 5
          volumeMounts:
            - {name: state, mountPath: /var/lib/arpscope}
            {{- if $hasKubeconfig }}
            - {name: kubeconfig, mountPath: /etc/kubeconfig, readOnly: true}
            {{- end }}
            {{- if .Values.agent.vendors }}
            - {name: vendors, mountPath: /etc/arpscope, readOnly: true}
            {{- end }}
            {{- if .Values.agent.rules }}
            - {name: rules, mountPath: /etc/arpscope-rules, readOnly: true}
            {{- end }}
      volumes:
        - name: state
          emptyDir: {sizeLimit: 64Mi}
        {{- with .Values.agent.kubeconfigSecret }}
        - name: kubeconfig
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- if .Values.agent.apiServer }}
        - name: kubeconfig
          configMap: {name: arpscope-kubeconfig}
        {{- end }}
        {{- if .Values.agent.vendors }}
        - name: vendors
          configMap: {name: arpscope-vendors}
        {{- end }}
        {{- if .Values.agent.rules }}
        - name: rules
          configMap: {name: arpscope-rules}
        {{- end }}
{{- range $file := list "vendors" "rules" }}
{{- with index $.Values.agent $file }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: arpscope-{{ $file }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "arpscope.labels" (list $ "agent") | nindent 4 }}
data:
  {{ $file }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- with .Values.agent.apiServer }}
{{- $cluster := dict "server" . }}
{{- $user := dict }}
{{- /* The pod's token is never sent in the clear. */}}
{{- if hasPrefix "https://" . }}
{{- $_ := set $cluster "certificate-authority" "/var/run/secrets/kubernetes.io/serviceaccount/ca.crt" }}
{{- $_ := set $user "tokenFile" "/var/run/secrets/kubernetes.io/serviceaccount/token" }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: arpscope-kubeconfig
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "arpscope.labels" (list $ "agent") | nindent 4 }}
data:
  kubeconfig: |
    apiVersion: v1
    kind: Config
    current-context: agent
    contexts: [{name: agent, context: {cluster: agent, user: agent}}]
    clusters: [{name: agent, cluster: {{ toJson $cluster }}}]
    users: [{name: agent, user: {{ toJson $user }}}]
{{- end }}
