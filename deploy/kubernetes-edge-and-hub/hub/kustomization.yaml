apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: weir
nameSuffix: -hub
labels:
  - pairs: {app.kubernetes.io/component: hub}
    includeSelectors: true
resources: [../../kubernetes]
configMapGenerator:
  - name: weir
    behavior: replace
    files: [weir.toml]
patches:
  - target: {kind: StatefulSet}
    patch: |
      # Never more: each hub knows only the lines that it has stored itself.
      - {op: replace, path: /spec/replicas, value: 1}
      # Name a class whose volumes any node can attach, so that the spool follows the pod.
      - {op: add, path: /spec/volumeClaimTemplates/0/spec/storageClassName, value: replicated}
      - {op: replace, path: /spec/template/spec/containers/0/envFrom/0/secretRef/name, value: weir-hub}
      - {op: replace, path: /spec/template/spec/containers/0/resources/requests/cpu, value: "2"}
      # Edges retry, so there is no reason to delay a restart.
      - {op: remove, path: /spec/template/spec/containers/0/lifecycle}
