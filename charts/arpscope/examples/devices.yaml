# Pods reach this camera as lobby-camera.arpscope.svc, whatever address DHCP gives it.
apiVersion: edge.arpscope.dev/v1alpha1
kind: Device
metadata:
  name: lobby-camera
  namespace: arpscope
  labels: {arpscope.dev/site: store-12}
spec:
  mac: "00:40:8c:00:00:50"
  ports:
    - {name: rtsp, port: 554}
---
# Any address but expectedIP sets the condition UnexpectedAddress.
apiVersion: edge.arpscope.dev/v1alpha1
kind: Device
metadata:
  name: freezer-plc
  namespace: arpscope
  labels: {arpscope.dev/site: store-12}
spec:
  mac: "0000.bc00.0060"
  expectedIP: 192.168.1.60
