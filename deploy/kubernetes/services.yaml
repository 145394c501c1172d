# Where clients write.
apiVersion: v1
kind: Service
metadata:
  name: weir
spec:
  selector: {app.kubernetes.io/name: weir}
  # A client stays on one replica, which knows its Idempotency-Keys and its rate.
  sessionAffinity: ClientIP
  ports:
    - {name: write, port: 8186, targetPort: write}
---
# A name for each replica. One that is not ready is the one most worth looking at.
apiVersion: v1
kind: Service
metadata:
  name: weir-replicas
spec:
  selector: {app.kubernetes.io/name: weir}
  clusterIP: None
  publishNotReadyAddresses: true
  ports:
    - {name: admin, port: 8187, targetPort: admin}
