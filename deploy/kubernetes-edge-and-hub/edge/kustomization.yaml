apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: weir
nameSuffix: -edge
labels:
  - pairs: {app.kubernetes.io/component: edge}
    includeSelectors: true
resources: [../../kubernetes, autoscaler.yaml]
configMapGenerator:
  - name: weir
    behavior: replace
    files: [weir.toml]
patches:
  - target: {kind: StatefulSet}
    patch: |
      # The autoscaler sets the number, and applying this again must not remove an edge that has a backlog.
      - {op: remove, path: /spec/replicas}
      - {op: replace, path: /spec/template/spec/containers/0/envFrom/0/secretRef/name, value: weir-edge}
  # The hub's folder has it.
  - patch: |
      {$patch: delete, apiVersion: v1, kind: Namespace, metadata: {name: weir}}
