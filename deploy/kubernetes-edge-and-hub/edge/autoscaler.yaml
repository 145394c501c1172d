apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: weir
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: weir}
  minReplicas: 3
  maxReplicas: 20
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 80}
  behavior:
    # An edge must be drained before it is removed, which the autoscaler cannot do.
    scaleDown: {selectPolicy: Disabled}
