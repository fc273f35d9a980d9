image: alpine/kubectl:1.34.1 # any image with sh and kubectl
