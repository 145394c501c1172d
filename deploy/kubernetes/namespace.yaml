apiVersion: v1
kind: Namespace
metadata:
  name: weir
  labels:
    pod-security.kubernetes.io/enforce: restricted
