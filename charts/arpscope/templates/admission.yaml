{{- $own := printf "system:serviceaccount:%s:arpscope-" .Release.Namespace }}
{{- $nodes := include "arpscope.accountNamespace" . }}
{{- $node := printf "system:serviceaccount:%s:node-" $nodes }}
{{- $nodeOfPod := "request.userInfo.?extra['authentication.kubernetes.io/node-name'][0].orValue('')" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: arpscope-agent
  labels: {{- include "arpscope.labels" (list . "agent") | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [edge.arpscope.dev]
        apiVersions: ["*"]
        resources: [customnodeconfigs, customnodeconfigs/status]
        operations: [CREATE, UPDATE, DELETE]
      - {apiGroups: [""], apiVersions: [v1], resources: [events], operations: [CREATE]}
      - {apiGroups: [coordination.k8s.io], apiVersions: ["*"], resources: [leases], operations: [CREATE, UPDATE]}
  matchConditions:
    - name: from-an-agent
      expression: request.userInfo.username.startsWith('{{ $node }}') || request.userInfo.username == '{{ $own }}agent'
  variables:
    - name: node
      expression: >-
        request.userInfo.username.startsWith('{{ $node }}') ? request.userInfo.username.substring({{ len $node }})
        : {{ $nodeOfPod }}
    - name: isEvent
      expression: request.resource.resource == 'events'
    - name: isLease
      expression: request.resource.resource == 'leases'
    - name: isConfig
      expression: request.resource.resource == 'customnodeconfigs'
  validations:
    - expression: "!variables.isConfig || (request.?subResource.orValue('') == 'status' && request.name == variables.node)"
      message: an agent may write only the status of its own node
      reason: Forbidden
    - expression: "!variables.isConfig || dyn(object).?status.liveness == dyn(oldObject).?status.liveness"
      message: status.liveness is the controller's
      reason: Forbidden
    - expression: >-
        !variables.isEvent || (variables.node != '' && dyn(object).involvedObject.?name.orValue('') == variables.node
        && dyn(object).involvedObject.?kind.orValue('') == 'CustomNodeConfig' && !has(dyn(object).related))
      message: an agent may record Events only about its own node's CustomNodeConfig
      reason: Forbidden
    - expression: "!variables.isLease || request.name == 'arpscope-agent-' + variables.node"
      message: an agent may renew only its own node's Lease
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: arpscope-agent-login
  labels: {{- include "arpscope.labels" (list . "agent-login") | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [serviceaccounts/token], operations: [CREATE]}
  matchConditions:
    - name: from-an-agents-pod
      expression: request.userInfo.username == '{{ $own }}agent-login'
  validations:
    - expression: request.name == 'node-' + {{ $nodeOfPod }}
      message: an agent may ask only for the token of the node that its pod is on
      reason: Forbidden
    - expression: dyn(object).spec.expirationSeconds <= 86400
      message: a node's token may last a day at most
      reason: Forbidden
---
# RBAC can't limit the creation of objects by their names.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: arpscope-controller
  labels: {{- include "arpscope.labels" (list . "controller") | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [rbac.authorization.k8s.io]
        apiVersions: ["*"]
        resources: [clusterroles, clusterrolebindings]
        operations: [CREATE, UPDATE, DELETE]
      - {apiGroups: [""], apiVersions: [v1], resources: [serviceaccounts], operations: [CREATE, UPDATE, DELETE]}
  matchConditions:
    - name: from-the-controller
      expression: request.userInfo.username == '{{ $own }}controller'
  variables:
    - name: written
      expression: "request.operation == 'DELETE' ? '' : request.resource.resource"
    - name: name
      expression: "(request.operation == 'DELETE' ? oldObject : object).metadata.?name.orValue('')"
    - name: node
      expression: "variables.name.startsWith('arpscope-node-') ? variables.name.substring({{ len "arpscope-node-" }}) : ''"
  validations:
    - expression: >-
        variables.name.startsWith(request.resource.resource != 'serviceaccounts' ? 'arpscope-site-'
        : request.namespace == '{{ $nodes }}' ? 'node-' : 'arpscan-')
        || (request.resource.resource != 'serviceaccounts' && variables.node != '')
        || (request.?namespace.orValue('') == '{{ .Release.Namespace }}' && variables.name.startsWith('poller-'))
      message: the controller may change only the roles and accounts of nodes, scanners and pollers
      reason: Forbidden
    # A label could have the role aggregated into another.
    - expression: >-
        variables.written != 'clusterroles' || (!has(dyn(object).aggregationRule)
        && object.metadata.?labels.orValue({}).all(label, label == 'app.kubernetes.io/managed-by'
          || (oldObject != null && oldObject.metadata.?labels[label].hasValue()))
        && dyn(object).?rules.orValue([]).all(rule, rule.?apiGroups.orValue([]) == ['edge.arpscope.dev']
          && [rule.resources, rule.verbs] in [[['customnodeconfigs'], ['list', 'watch']], [['customnodeconfigs/status'], ['patch']]]
          && size(rule.?resourceNames.orValue([])) > 0 && (variables.node == '' || rule.resourceNames == [variables.node])))
      message: a node's role may only let it read and report into objects that it names
      reason: Forbidden
    - expression: >-
        variables.written != 'clusterrolebindings' || (dyn(object).roleRef.name == variables.name
        && dyn(object).?subjects.orValue([]).all(subject, subject.kind == 'ServiceAccount'
          && subject.namespace == '{{ $nodes }}' && (variables.node == '' || subject.name == 'node-' + variables.node)))
      message: a node's role may be bound only to that node's account
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: arpscope-arpscan
  labels: {{- include "arpscope.labels" (list . "arpscan") | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [edge.arpscope.dev], apiVersions: ["*"], resources: [arpscans/status], operations: [UPDATE]}
  matchConditions:
    - name: from-a-scanner
      expression: request.userInfo.username.startsWith('system:serviceaccount:' + request.namespace + ':arpscan-')
  validations:
    {{- range list "phase" "podNames" "modules" "assigned" }}
    - expression: dyn(object).?status.{{ . }} == dyn(oldObject).?status.{{ . }}
      message: status.{{ . }} is the controller's
      reason: Forbidden
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: arpscope-device
  labels: {{- include "arpscope.labels" (list . "device") | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [edge.arpscope.dev], apiVersions: ["*"], resources: [devices], operations: [CREATE, UPDATE]}
  variables:
    - name: site
      expression: object.metadata.?labels['arpscope.dev/site'].orValue('')
    - name: before
      expression: "oldObject == null ? '' : oldObject.metadata.?labels['arpscope.dev/site'].orValue('')"
  validations:
    - expression: variables.site != '' || has(object.metadata.deletionTimestamp)
      message: a Device needs the label arpscope.dev/site
    - expression: variables.before == '' || variables.before == variables.site
      message: the label arpscope.dev/site cannot be changed; delete the Device and create it again
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: arpscope-switch
  labels: {{- include "arpscope.labels" (list . "switch") | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [edge.arpscope.dev], apiVersions: ["*"], resources: [switches], operations: [CREATE, UPDATE]}
  variables:
    - name: site
      expression: object.metadata.?labels['arpscope.dev/site'].orValue('')
  validations:
    - expression: request.namespace == '{{ .Release.Namespace }}'
      message: a Switch must be in the namespace {{ .Release.Namespace }}, beside its Secret
    - expression: variables.site != ''
      message: a Switch needs the label arpscope.dev/site
    - expression: oldObject == null || oldObject.metadata.?labels['arpscope.dev/site'].orValue(variables.site) == variables.site
      message: the label arpscope.dev/site cannot be changed; delete the Switch and create it again
---
# Earlier releases made a Site the owner of its Devices. The controller takes those references away, and until it has,
# this keeps the garbage collector from acting on them. The collector has many names, but always gives a UID.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: arpscope-register
  labels: {{- include "arpscope.labels" (list . "register") | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [edge.arpscope.dev], apiVersions: ["*"], resources: [devices], operations: [DELETE]}
  matchConditions:
    - name: by-uid
      expression: dyn(request).?options.preconditions.uid.hasValue()
  validations:
    - expression: >-
        !oldObject.metadata.?ownerReferences.orValue([]).exists(owner,
        owner.kind == 'Site' && owner.apiVersion.startsWith('edge.arpscope.dev/'))
      message: a Device outlives its Site; to delete this one, use kubectl delete or remove its ownerReferences
{{- range list "agent" "agent-login" "controller" "arpscan" "device" "switch" "register" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: arpscope-{{ . }}
  labels: {{- include "arpscope.labels" (list $ .) | nindent 4 }}
spec:
  policyName: arpscope-{{ . }}
  validationActions: [Deny]
{{- end }}
