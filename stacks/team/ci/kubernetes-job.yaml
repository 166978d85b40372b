# In TENANT.yaml, under issuers, with the answer of `kubectl get --raw /openid/v1/jwks` as its keys:
#   cluster: { url: "https://kubernetes.default.svc", audience: "https://txco.example.com", keys: … }
# In ACCESS.yaml, under actors:
#   - workload: { issuer: cluster, claims: { sub: "system:serviceaccount:api:deployer" } }
#     node_class: reviewed
apiVersion: batch/v1
kind: Job
metadata:
  name: deploy
  namespace: api
spec:
  template:
    spec:
      serviceAccountName: deployer
      restartPolicy: Never
      containers:
        - name: deploy
          # Your own image, with txco in it.
          image: registry.example.com/api-deploy
          command: [txco, run, --sandbox, deploy, --, ./deploy.sh]
          env:
            - { name: TXCO_URL, value: "https://txco.example.com" }
            - { name: TXCO_ID_TOKEN_FILE, value: /var/run/txco/token }
          volumeMounts:
            - { name: txco, mountPath: /var/run/txco, readOnly: true }
      volumes:
        - name: txco
          projected:
            sources:
              - serviceAccountToken: { path: token, audience: "https://txco.example.com", expirationSeconds: 600 }
