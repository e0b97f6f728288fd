# The Service that the other examples measure, to try them in a cluster with no GPU:
#   sed 's|IMAGE|registry.example.com/benchtask:0.2.0|' examples/simulator.yaml | kubectl apply -f -
apiVersion: apps/v1
kind: Deployment
metadata:
  name: simulator
spec:
  selector:
    matchLabels: {app: simulator}
  template:
    metadata:
      labels: {app: simulator}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: simulator
          image: IMAGE
          command: [benchtask, simulate, --host, 0.0.0.0]
          readinessProbe:
            httpGet: {path: /health, port: 8000}
            periodSeconds: 2
          resources:
            requests: {cpu: 250m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
---
apiVersion: v1
kind: Service
metadata:
  name: simulator
spec:
  selector: {app: simulator}
  ports: [{port: 8000}]
