# Apply with `kubectl apply -k deploy/kubernetes-edge-and-hub`; docs/deployment.md has the steps around it.
# Both tiers are made from ../kubernetes, so name your image there.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [edge, hub]
