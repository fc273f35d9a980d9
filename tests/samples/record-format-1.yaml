# A record as format 1 stores it. Every later version must open it, so it is never regenerated.
apiVersion: v1
data:
  spec: H4sIAAAAAAAA/5VUTU/jMBD9K9ackyzsiouve9nLSqsV4kIQGpJpY+rYUewUqij/nXHsNKUFJI558/nePGcEZ4e+IpAj7JSpQUKn0UAGBltGwWHbaYIpgz3qgVxIrKzmIg4+MRJCLRq1IecZyvO8NNipO+qdskaK/XVpavQoSyNErJQiFJYmDJTitzUbtf2LXWla8njMDQtI4ch7ZbZuQVyHVYDntcqwaGPtjte6H5eVW+x31HMkEToOYKhD3zAUaooDthreLX++99cLojHWo+dsN38L0ZBuC9f8CO2l6KzzuTLOo9aX8fyF1LbxUpRwU8JKOG7/OV3ak/GBL5z2h4cMYkOQNxnUpMnTP6tVpcLN7h8mTpgvy/dLImimXR0qTYsSG6XjgVd5vqvJOYdTjcT4uT7ZF9pMM++zbSUkfyRlojt5xmKxnmou5OkBvW0oeU8oJ8ZRxPQiYdNUMI/kg8cg00xGGeXTZXMxYuVnEbDr9CETQazVntNF2im7ORpvctkv4h80ZNLL18y5eP75rXuI8f0TmtJDXDUq4QMpouD8qumVqsHjk04O4l9AHAzymi2mXAj9ia9vg9pRBj1VPaGnI+BVS3ZgU/66umIDDv12jdX94f9g0uf0BhbwKFCKBAAA
  status: H4sIAAAAAAAA/5WPvU7EMBCEXyVynTtix/nBLTQUVFxFZ+wNsc7njfyDhE55d9YnISqQ6FYzO59mrsygBaaYhc3jJ1jW0ukh06VC8b79cRQTnRgPXBzEcOKdkrPi81HwiXf9/TS/3qJZO5/o9SmkrL1vDF62iiNzcTHlx3/QVsQzsa7sAcPi3p/1dnfR8Qyxat/gX0nDLMeBDxW0rTrVkS/FGAB7W0n14h9pKcdJdJJ67HvLAmaoq04r0CKPJTYuNW++wJFQsQTyehi1AWvstPQkfkBMDsng+xf+K7MZZQEAAA==
kind: Secret
metadata:
  annotations:
    kubectl-lifecycle.dev/digest: 9522098ce373a760
    kubectl-lifecycle.dev/format: "1"
    kubectl-lifecycle.dev/parts: "1"
    kubectl-lifecycle.dev/release-namespace: sample
    kubectl-lifecycle.dev/run: 3e6acedcd7f3
  labels:
    kubectl-lifecycle.dev/release: sample
    kubectl-lifecycle.dev/revision: "1"
    kubectl-lifecycle.dev/status: deployed
  name: kubectl-lifecycle.sample.v1
  namespace: sample
type: kubectl-lifecycle.dev/record
