{{- $agent := printf "system:serviceaccount:%s:arpscope-agent" .Release.Namespace }}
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
  matchConditions:
    - name: from-an-agent
      expression: request.userInfo.username == {{ squote $agent }}
  variables:
    - name: node
      expression: request.userInfo.?extra['authentication.kubernetes.io/node-name'][0].orValue('')
    - name: isEvent
      expression: request.resource.resource == 'events'
  validations:
    - expression: variables.isEvent || (request.?subResource.orValue('') == 'status' && request.name == variables.node)
      message: an agent may write only the status of its own node
      reason: Forbidden
    - expression: variables.isEvent || dyn(object).?status.liveness == dyn(oldObject).?status.liveness
      message: status.liveness is the controller's
      reason: Forbidden
    - expression: >-
        !variables.isEvent || (variables.node != '' && dyn(object).involvedObject.?name.orValue('') == variables.node
        && dyn(object).involvedObject.?kind.orValue('') == 'CustomNodeConfig' && !has(dyn(object).related))
      message: an agent may record Events only about its own node's CustomNodeConfig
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
{{- range list "agent" "arpscan" "device" "register" }}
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
