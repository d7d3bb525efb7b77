# A batch job for Dask's Kubernetes operator. Set the image and the driver's arguments, and put the
# storage's settings in the secret huodist-storage. docs/reference/clusters.md has the commands.
apiVersion: kubernetes.dask.org/v1
kind: DaskJob
metadata:
  name: huodist
spec:
  job:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext: &pod-security
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: driver
          image: &image registry.example.com/huodist:latest
          args:
            - huodist
            - mine
            - s3://my-bucket/sales/
            - --min-support=0.01%
            - --min-occupancy=0.3
            - --output=s3://my-bucket/patterns/
            - --resume
            - --scratch=s3://my-bucket/scratch/  # where the workers hand each other the data
            - --scheduler=$(DASK_SCHEDULER_ADDRESS)  # the operator sets it
          env:
            - {name: DASK_HUODIST__SCHEDULER_TIMEOUT, value: 10m}
            - {name: DASK_HUODIST__WORKER_TIMEOUT, value: 30m}
          envFrom: &storage
            - secretRef: {name: huodist-storage, optional: true}
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {memory: 4Gi}
          securityContext: &container-security
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
  cluster:
    spec:
      worker:
        replicas: 8
        spec:
          automountServiceAccountToken: false
          securityContext: *pod-security
          containers:
            - name: worker
              image: *image
              args:
                - dask
                - worker
                - --name=$(DASK_WORKER_NAME)
                - --nthreads=8
                - --memory-limit=1.0  # all of the pod's limit; Dask would scale it by threads over the node's cores
                - --dashboard-address=127.0.0.1:0
              envFrom: *storage
              resources:
                requests: {cpu: "8", memory: 8Gi}
                limits: {memory: 8Gi}  # tasks are sized to keep within it
              securityContext: *container-security
      scheduler:
        spec:
          automountServiceAccountToken: false
          securityContext: *pod-security
          containers:
            - name: scheduler
              image: *image
              args: [dask, scheduler]
              env:
                # A preempted worker counts against each task that it held.
                - {name: DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES, value: "10"}
              ports:
                - {name: tcp-comm, containerPort: 8786, protocol: TCP}
                - {name: http-dashboard, containerPort: 8787, protocol: TCP}
              readinessProbe:
                httpGet: {port: http-dashboard, path: /health}
              resources:
                requests: {cpu: "1", memory: 4Gi}
                limits: {memory: 4Gi}
              securityContext: *container-security
        service:
          type: ClusterIP
          selector:
            dask.org/cluster-name: huodist
            dask.org/component: scheduler
          ports:
            - {name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP}
            - {name: http-dashboard, port: 8787, targetPort: http-dashboard, protocol: TCP}
---
# Whoever reaches a Dask process can run code in it, so only the job's own pods and the operator may.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: huodist
spec:
  podSelector:
    matchLabels: {dask.org/cluster-name: huodist}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {dask.org/cluster-name: huodist}
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: dask-operator}
          podSelector:
            matchLabels: {app.kubernetes.io/name: dask-kubernetes-operator}
