# A template: krew/package fills in the @NAMES@, and leaves out the platforms that have no archive.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: lifecycle
spec:
  version: v@VERSION@
  homepage: "@HOMEPAGE@"
  shortDescription: Install, update, restart and remove applications
  description: |
    Runs an application's lifecycle from a plan file, a Helm chart, a
    kustomization or plain manifests. It previews every run, asks before it
    deletes, keeps data unless told otherwise, and says what each wait is for.
    It needs nothing installed in the cluster.
  caveats: |
    For Tab completion kubectl needs a second file, which krew cannot link:
      kubectl lifecycle completion kubectl --install
    Rendering a chart needs helm on PATH.
  platforms:
    - uri: "@URL@/kubectl-lifecycle-v@VERSION@-linux-amd64.tar.gz"
      sha256: "@SHA256@"
      bin: kubectl-lifecycle
      selector:
        matchLabels:
          os: linux
          arch: amd64
    - uri: "@URL@/kubectl-lifecycle-v@VERSION@-linux-arm64.tar.gz"
      sha256: "@SHA256@"
      bin: kubectl-lifecycle
      selector:
        matchLabels:
          os: linux
          arch: arm64
    - uri: "@URL@/kubectl-lifecycle-v@VERSION@-darwin-amd64.tar.gz"
      sha256: "@SHA256@"
      bin: kubectl-lifecycle
      selector:
        matchLabels:
          os: darwin
          arch: amd64
    - uri: "@URL@/kubectl-lifecycle-v@VERSION@-darwin-arm64.tar.gz"
      sha256: "@SHA256@"
      bin: kubectl-lifecycle
      selector:
        matchLabels:
          os: darwin
          arch: arm64
    - uri: "@URL@/kubectl-lifecycle-v@VERSION@-windows-amd64.tar.gz"
      sha256: "@SHA256@"
      bin: kubectl-lifecycle.exe
      selector:
        matchLabels:
          os: windows
          arch: amd64
