# Pushing the tag v1.2.3 publishes:
#   ghcr.io/OWNER/REPOSITORY:1.2.3                        the image, for amd64 and arm64
#   oci://ghcr.io/OWNER/REPOSITORY/charts/arpscope        the chart
#   a GitHub release                                      both archives, the chart and SHA256SUMS
name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

# A release that is half published is worse than a late one, so none is cancelled.
concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: false

defaults:
  run:
    shell: bash

jobs:
  version:
    name: Check the tag
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Compare the tag with Cargo.toml and Chart.yaml
        run: |
          status=0
          check() {
            local found
            found=$(sed -n "s/^$2//p" "$1" | tr -d '"')
            if [[ v$found != "$GITHUB_REF_NAME" ]]; then
              echo "::error file=$1::The tag is $GITHUB_REF_NAME, but $1 has $2$found"
              status=1
            fi
          }
          check Cargo.toml 'version = '
          check charts/arpscope/Chart.yaml 'version: '
          check charts/arpscope/Chart.yaml 'appVersion: '
          exit "$status"

  build:
    name: Build for ${{ matrix.arch }}
    needs: version
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    permissions:
      contents: read
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Install Rust
        run: |
          rustup toolchain install 1.95 --profile minimal --no-self-update
          rustup default 1.95

      # Ubuntu restricts these, and scripts/image sets the file capability in one.
      - name: Allow unprivileged user namespaces
        run: sudo sysctl --write kernel.apparmor_restrict_unprivileged_userns=0

      - run: make image dist

      # Each build packages the chart, and its SHA256SUMS covers only its own files. Keep one chart, and neither list.
      - name: Collect the results
        run: |
          mkdir -p target/upload/{images,files}
          cp target/image/arpscope.tar "target/upload/images/$ARCH.tar"
          cp target/dist/*.tar.gz target/upload/files/
          if [[ $ARCH == amd64 ]]; then cp target/dist/*.tgz target/upload/files/; fi

      - uses: actions/upload-artifact@v4
        with:
          name: build-${{ matrix.arch }}
          path: target/upload
          if-no-files-found: error
          retention-days: 7

  push:
    name: Push the images and the chart
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      packages: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          pattern: build-*
          merge-multiple: true

      # skopeo reads Docker's credentials.
      - name: Sign in to the registry
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"

      # A registry takes only lower-case names.
      - name: Push both images, and an index of them
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}
          for arch in amd64 arm64; do
            skopeo copy "docker-archive:images/$arch.tar" "docker://$image-$arch"
          done
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
          docker buildx imagetools inspect "$image"

      # Helm appends the chart's name, so without /charts it could overwrite the image's tag.
      - name: Push the chart
        run: helm push "files/arpscope-${GITHUB_REF_NAME#v}.tgz" "oci://ghcr.io/${GITHUB_REPOSITORY,,}/charts"

  release:
    name: Make the GitHub release
    needs: push
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          pattern: build-*
          merge-multiple: true

      - name: Publish the archives, the chart and their checksums
        working-directory: files
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          version=${GITHUB_REF_NAME#v} repository=ghcr.io/${GITHUB_REPOSITORY,,}
          files=("arpscope-$version"-linux-{amd64,arm64}.tar.gz "arpscope-$version.tgz")
          sha256sum "${files[@]}" >SHA256SUMS

          source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$GITHUB_REF_NAME
          cat >../notes.md <<NOTES
          The [changelog]($source/CHANGELOG.md) lists what has changed, with any upgrade step.

          The agents probe their nodes' LANs as soon as they run, so read
          [Getting started]($source/docs/getting-started.md) before you install:

              helm install arpscope oci://$repository/charts/arpscope --version $version --namespace arpscope \\
                --set image.repository=$repository --set image.tag=$version
          NOTES

          flags=(--verify-tag --title "arpscope $version" --notes-file ../notes.md)
          if [[ $version == *-* ]]; then flags+=(--prerelease); fi
          gh release create "$GITHUB_REF_NAME" "${flags[@]}" "${files[@]}" SHA256SUMS
