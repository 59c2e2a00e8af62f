spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
