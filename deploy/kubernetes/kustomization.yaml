apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - worker.yaml
  - worker-scaling.yaml  # needs KEDA
  - http.yaml
  - desk.yaml

images:
  - name: flagline
    newName: registry.example.com/flagline
    newTag: 0.3.0

configMapGenerator:
  - name: flagline
    files: [flagline.toml]
    options:
      # The name stays the same, so pods reload a changed config and need no restart.
      disableNameSuffixHash: true
