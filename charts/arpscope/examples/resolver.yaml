# A resolver at one site. It answers from the Site's hosts ConfigMap, and forwards the rest to the cluster's DNS.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: store-12-resolver
  namespace: arpscope
spec:
  selector:
    matchLabels: {app: store-12-resolver}
  template:
    metadata:
      labels: {app: store-12-resolver}
    spec:
      nodeSelector: {site: store-12}
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: dnsmasq
          # A placeholder: supply an image that has dnsmasq, sh, sleep and readlink.
          image: localhost/dnsmasq:replace-me
          command: [sh, -c]
          # The kubelet updates the volume by swapping the link ..data. dnsmasq's own watch skips names that start
          # with a dot, so the loop tells it to reload.
          args:
            - |
              dnsmasq --keep-in-foreground --log-facility=- --pid-file= --conf-file=/dev/null \
                --port=5353 --no-hosts --hostsdir=/hosts &
              pid=$!
              trap exit TERM
              while sleep 2 && kill -0 "$pid"; do
                version=$(readlink /hosts/..data)
                [ "$version" = "$loaded" ] || kill -HUP "$pid"
                loaded=$version
              done
              exit 1
          ports:
            - {name: dns, containerPort: 5353, protocol: UDP}
            - {name: dns-tcp, containerPort: 5353, protocol: TCP}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: hosts, mountPath: /hosts, readOnly: true}
      volumes:
        - name: hosts
          configMap: {name: store-12-hosts}
---
# Put this Service's cluster IP in dnsConfig.nameservers of the site's pods, with dnsPolicy: None.
apiVersion: v1
kind: Service
metadata:
  name: store-12-resolver
  namespace: arpscope
spec:
  selector: {app: store-12-resolver}
  ports:
    - {name: dns, port: 53, targetPort: dns, protocol: UDP}
    - {name: dns-tcp, port: 53, targetPort: dns-tcp, protocol: TCP}
