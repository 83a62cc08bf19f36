# kubectl create secret generic streamconf --from-literal=STREAMCONF_STATE_KEY="$(openssl rand -hex 32)"
# kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [worker.yaml]
images:
  - name: streamconf
    newName: streamconf # where you pushed the image of deploy/Dockerfile
    newTag: 0.1.0
# The map's name carries a hash of the config, so a change to it rolls the workers.
configMapGenerator:
  - name: streamconf
    files: [config.toml]
