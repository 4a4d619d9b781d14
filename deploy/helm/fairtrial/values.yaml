image:
  # Required. Build it from deploy/Dockerfile, and push it where the nodes can pull it.
  repository: ""
  # By default, the chart's version.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecret: ""

tls:
  # The names and addresses by which people reach the service. `localhost` is always among them.
  hosts: []
  # A kubernetes.io/tls Secret that api, web and endpoint show in place of the generated certificate.
  existingSecret: ""

keys:
  # Any value not used before, such as today's date, renews the services' keys and the certificate.
  rotation: ""
  # Likewise, adds a root and a TLS authority. The next rotation puts them to use.
  rootRotation: ""

api:
  replicas: 2
  service: {type: ClusterIP, port: 8443, annotations: {}}
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi, ephemeral-storage: 10Gi}
web:
  replicas: 1
  # Exactly as people type it. By default, the first of tls.hosts at the Service's port.
  url: ""
  service: {type: ClusterIP, port: 8444, annotations: {}}
  resources:
    requests: {cpu: 50m, memory: 256Mi, ephemeral-storage: 3Gi}
    # 2 GB of copies of Jobs, and up to 4 GB while a release is prepared.
    limits: {memory: 2Gi, ephemeral-storage: 7Gi}
endpoint:
  replicas: 1
  service: {type: ClusterIP, port: 8445, annotations: {}}
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}
secrets:
  replicas: 2
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 512Mi}

worker:
  replicas: 2
  # Trials at once on each.
  slots: 32
  # How long one may be silent before its Trials go to another.
  leaseSeconds: 60
  # How long one that is asked to stop lets its Trials play on. Keep it above your `max_seconds`.
  drainSeconds: 1800
  disk: 50Gi
  # A `jail` counts against its container: Harnesses in runner, Apps in app-host, checks in verifier.
  resources:
    runner:
      requests: {cpu: 200m, memory: 512Mi}
      limits: {memory: 4Gi}
    app-host:
      requests: {cpu: 200m, memory: 512Mi}
      limits: {memory: 4Gi}
    verifier:
      requests: {cpu: 100m, memory: 256Mi}
      limits: {memory: 4Gi}
    gateway:
      requests: {cpu: 100m, memory: 128Mi}
      limits: {memory: 1Gi}
    native:
      requests: {cpu: 50m, memory: 128Mi}
      limits: {memory: 1Gi}
  autoscaling:
    # `queue` follows the Trials that could be running, and needs KEDA. `cpu` needs metrics-server.
    by: none
    minReplicas: 1
    maxReplicas: 10
    cpuPercent: 70
  nodeSelector: {}
  tolerations: []

sandboxes:
  # Of kubernetes, jail and daytona. `auto` takes the first that a project's policy allows.
  runtimes: [kubernetes]
  # The most that a Job may ask for one sandbox.
  ceiling: {memory_mb: 2048}
  kubernetes:
    # By default, this release's namespace and name, and `-sandboxes`.
    namespace: ""
    createNamespace: true
    runtimeClass: ""
    nodeSelector: {}
    # Patterns of the images that a project may name. Otherwise it gets fairtrial's own.
    images: []
    # It must be in the sandboxes' namespace.
    pullSecret: ""
  jail:
    # Put deploy/seccomp/jail.json at /var/lib/kubelet/seccomp/fairtrial/jail.json on the workers' nodes.
    seccompProfile: {type: Localhost, localhostProfile: fairtrial/jail.json}
    # Where nodes use AppArmor, its default profile forbids the jail's mounts: give another.
    appArmorProfile: {}
  daytona:
    # It holds DAYTONA_API_KEY.
    existingSecret: ""

# The private addresses that Jobs may reach: HOST:PORT, addresses or networks.
allowPrivate: []

database:
  # A Secret whose `url` names your own PostgreSQL. Then none is installed.
  existingSecret: ""
  image: postgres:17
  maxConnections: 300
  size: 20Gi
  storageClass: null
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi}

store:
  # s3://BUCKET/PREFIX in your own store. Then none is installed.
  url: ""
  # Its AWS_ variables. Leave it out where the service account brings the credentials.
  existingSecret: ""
  image: chrislusf/seaweedfs:4.18
  size: 100Gi
  storageClass: null
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi}

backup:
  # Either s3://BUCKET/PREFIX, with a Secret of its AWS_ variables, or a PersistentVolumeClaim.
  url: ""
  existingSecret: ""
  existingClaim: ""
  schedule: "17 3 * * *"
  # `latest`, or a snapshot's name: `helm install` fills the database and the store from it.
  restore: ""

networkPolicy:
  enabled: true
  # NetworkPolicy peers that may reach api, web and endpoint. If there are none, anyone may.
  clients: []
  # Those that may read the health ports, such as Prometheus.
  monitors: []

# For the pods that use the store, such as a cloud role's.
serviceAccount:
  annotations: {}
# More variables for every service, such as FAIRTRIAL_LOG, HTTPS_PROXY or PIP_INDEX_URL.
env: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
