apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: hexad-gateway
spec:
  replicas: 1  # its volume holds the jobs
  serviceName: hexad-gateway
  selector:
    matchLabels: {app: hexad-gateway}
  template:
    metadata:
      labels: {app: hexad-gateway}
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 35
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001}
      containers:
        - name: gateway
          image: hexad
          command: [hexad, serve]
          env:
            - {name: HEXAD_HOST, value: 0.0.0.0}
            - name: HEXAD_SERVICE_KEY
              valueFrom: {secretKeyRef: {name: hexad, key: service-key}}
            - name: HEXAD_API_KEYS
              valueFrom: {secretKeyRef: {name: hexad, key: api-keys}}
            - name: HEXAD_UPSTREAMS
              value: >-
                splice=http://hexad-splice:8000
                hic=http://hexad-hic:8000
                eeg=http://hexad-eeg:8000
                summarize=http://hexad-summarize:8000
                generation=http://hexad-generation:8000
                text_defense=http://hexad-text-defense:8000
          ports: [{name: http, containerPort: 8000}, {name: grpc, containerPort: 8001}]
          startupProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 2, failureThreshold: 60}
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 5, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /livez, port: http}, periodSeconds: 30, timeoutSeconds: 10}
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 4Gi}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 100Gi}}
---
apiVersion: v1
kind: Service
metadata:
  name: hexad-gateway
spec:
  selector: {app: hexad-gateway}
  ports: [{name: http, port: 8000}, {name: grpc, port: 8001}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: hexad-services
spec:
  podSelector:
    matchExpressions:
      - key: app
        operator: In
        values: [hexad-splice, hexad-hic, hexad-eeg, hexad-summarize, hexad-generation, hexad-text-defense]
  ingress:
    - from: [{podSelector: {matchLabels: {app: hexad-gateway}}}]
