apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: txco
resources:
  - namespace.yaml
  - txco.yaml
  - postgres.yaml
images:
  - name: txco-ledger
    newName: registry.example.com/txco-ledger
    newTag: 0.2.0
