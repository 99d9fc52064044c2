# A pod for one session, which the `restricted` Pod Security profile admits. `serve` makes it and sets the image.
apiVersion: v1
kind: Pod
metadata:
  generateName: cordon-
  labels:
    app.kubernetes.io/name: cordon-session
spec:
  restartPolicy: Never
  # Ends a pod whose `serve` was killed before it could delete it.
  activeDeadlineSeconds: 28800
  # A command must not find credentials for the cluster.
  automountServiceAccountToken: false
  enableServiceLinks: false
  # Gives the pod a first process that reaps orphans, and lets TERM end `sleep`.
  shareProcessNamespace: true
  securityContext:
    runAsNonRoot: true
    runAsUser: 1000
    runAsGroup: 1000
    fsGroup: 1000
    seccompProfile:
      type: RuntimeDefault
  containers:
    - name: work
      # Any image with sh and the basic utilities. cordon brings its own programs.
      image: debian:12
      command: [sleep, infinity]
      workingDir: /work
      env:
        - {name: HOME, value: /home/agent}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
      resources:
        requests: {cpu: 100m, memory: 256Mi}
        limits: {memory: 4Gi}
      volumeMounts:
        - {name: work, mountPath: /work}
        - {name: home, mountPath: /home/agent}
        - {name: tmp, mountPath: /tmp}
  # These go with the pod. To keep the work, make the first a persistentVolumeClaim.
  volumes:
    - {name: work, emptyDir: {}}
    - {name: home, emptyDir: {}}
    - {name: tmp, emptyDir: {}}
