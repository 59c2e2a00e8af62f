# shellcheck shell=bash
# Packs fetched programs into image layers, which are cached.
# shellcheck source=hack/cluster/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# layer FILLER TOOL prints the path of a layer that contains whatever fill_FILLER DIR TOOL puts in DIR.
layer() {
  local file dir
  tools "$2" || return
  file=$cache/layers/$1-$2-$(fingerprint "${BASH_SOURCE[0]}" <(stat -Lc '%s %Y' "$cache/bin/$2")).tar.gz
  if [[ ! -e $file ]]; then
    say "packing the $1 layer from $2"
    mkdir -p "$cache/layers"
    dir=$(mktemp -d "$cache/layers/new.XXXXXX")
    chmod 755 "$dir"
    "fill_$1" "$dir" "$2"
    tar -C "$dir" --sort=name --owner=0 --group=0 --numeric-owner --mtime=@0 -c . | gzip -1 >"$file.new"
    mv "$file.new" "$file"
    rm -rf "$dir"
  fi
  echo "$file"
}

fill_static() {
  mkdir -p "$1"/{etc,root,home/nonroot}
  mkdir -m 1777 "$1/tmp"
  printf '%s\n' root:x:0:0::/root:/bin/sh nonroot:x:65532:65532::/home/nonroot:/bin/sh >"$1/etc/passwd"
  printf '%s\n' root:x:0: nonroot:x:65532: >"$1/etc/group"
}

fill_busybox() {
  local applet
  install -D "$cache/bin/$2" "$1/bin/busybox"
  mkdir -p "$1/usr/bin"
  for applet in $("$1/bin/busybox" --list | grep -vx busybox); do
    ln -s /bin/busybox "$1/bin/$applet"
    ln -s /bin/busybox "$1/usr/bin/$applet"
  done
}

fill_bash() {
  install -D "$cache/bin/$2" "$1/bin/bash"
  mkdir -p "$1"/usr/{bin,local/bin}
  ln -s /bin/bash "$1/usr/bin/bash"
  ln -s /bin/bash "$1/usr/local/bin/bash"
  # Like the public bash image, this runs its arguments, or gives them to bash if they are options.
  install -m 755 /dev/stdin "$1/usr/local/bin/bash-or-exec" <<'SH'
#!/bin/sh
case ${1:--} in -*) exec bash "$@" ;; *) exec "$@" ;; esac
SH
}

# conda-forge's Python brings every library but the C library, which comes from the host.
fill_python() {
  local prefix
  prefix=$(dirname "$(dirname "$(readlink -f "$cache/bin/$2")")")
  mkdir -p "$1"/usr/{bin,local/bin}
  cp -a "$prefix"/bin/python* "$1/usr/local/bin"
  cp -a "$prefix/lib" "$1/usr/local"
  ln -s /usr/local/bin/python3 "$1/usr/bin/python3"
  with_host_libraries "$1" "$cache/bin/$2" "$prefix"/lib/python3.*/lib-dynload/*.so
}

# with_host_libraries DIR PROGRAM... copies what the programs load from the host.
with_host_libraries() {
  local library
  for library in $(ldd "${@:2}" | grep -oE '\s/(usr/)?lib\S+' | sort -u); do
    install -D "$library" "$1$library"
  done
}

# The two entrypoints behave as those of Keptn's runtime images do, faults included.
fill_keptn_deno() {
  local deno
  deno=$(readlink -f "$cache/bin/$2")
  install -D "$deno" "$1/usr/local/bin/deno"
  install -D "${deno%/bin/*}/lib/libgcc_s.so.1" "$1/usr/local/lib/libgcc_s.so.1"
  with_host_libraries "$1" "$deno"
  install -m 755 /dev/stdin "$1/entrypoint.sh" <<'SH'
#!/bin/sh
exec deno run --allow-net --allow-read --allow-write --allow-env=DATA,SECURE_DATA,KEPTN_CONTEXT "$SCRIPT"
SH
}

fill_keptn_python() {
  local curl
  fill_python "$@"
  curl=$(dirname "$(readlink -f "$cache/bin/$2")")/curl
  install "$curl" "$1/usr/local/bin/curl"
  with_host_libraries "$1" "$curl"
  install -m 755 /dev/stdin "$1/entrypoint.sh" <<'SH'
#!/bin/sh
case $SCRIPT in
*://*) curl --silent "$SCRIPT" | python3 $CMD_ARGS - ;;
*) exec python3 $CMD_ARGS "$SCRIPT" ;;
esac
SH
}

fill_tekton() { install -D "$cache/bin/$2" "$1/ko-app/${2#tekton-}"; }
