apiVersion: apps/v1
kind: Deployment
metadata:
  name: hexad-generation
spec:
  selector:
    matchLabels: {app: hexad-generation}
  template:
    metadata:
      labels: {app: hexad-generation}
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 35
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001}
      containers:
        - name: generation
          image: hexad
          command: [hexad, serve, generation, --no-gateway, --preload]
          env:
            - {name: HEXAD_HOST, value: 0.0.0.0}
            - name: HEXAD_SERVICE_KEY
              valueFrom: {secretKeyRef: {name: hexad, key: service-key}}
            - name: HEXAD_THREADS
              valueFrom: {resourceFieldRef: {resource: requests.cpu}}
            - name: HEXAD_MEMORY_MB
              valueFrom: {resourceFieldRef: {resource: requests.memory, divisor: 1Mi}}
          ports: [{name: http, containerPort: 8000}]
          startupProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 2, failureThreshold: 600}
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 5, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /livez, port: http}, periodSeconds: 30, timeoutSeconds: 10}
          resources:
            requests: {cpu: "2", memory: 6Gi}
            limits: {memory: 12Gi}  # converting rst-complete takes 8 GB beside the loaded models
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: data, mountPath: /data}]
      volumes: [{name: data, emptyDir: {}}]
---
apiVersion: v1
kind: Service
metadata:
  name: hexad-generation
spec:
  clusterIP: None  # the name gives every pod's address, and the gateway picks the least loaded
  selector: {app: hexad-generation}
  ports: [{name: http, port: 8000}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: hexad-generation
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: hexad-generation}
  minReplicas: 1
  maxReplicas: 8
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}
