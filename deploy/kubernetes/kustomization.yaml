# Apply with `kubectl apply -k deploy/kubernetes`; docs/deployment.md has the steps around it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: weir
resources:
  - namespace.yaml
  - statefulset.yaml
  - services.yaml
  - disruption-budget.yaml
# The map's name holds a hash of the file, so a change restarts the replicas one at a time.
configMapGenerator:
  - name: weir
    files: [weir.toml]
images:
  - name: weir
    newName: weir # Where you pushed the image of deploy/docker/Dockerfile.
    newTag: 0.1.0
