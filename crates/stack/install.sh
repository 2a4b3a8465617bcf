#!/bin/sh
# Installs servers for private use, leaving no system service running or enabled.
# Usage: install.sh PREFIX PACKAGE...   (packages: rabbitmq-server and postgresql; or pgbouncer alone)
set -eu
prefix=$1
shift

has() { command -v "$1" >/dev/null 2>&1; }

with_conda() {
    tool=$1
    shift
    echo "Installing $* from conda-forge into $prefix, with $tool." >&2
    verb=create
    [ -d "$prefix/conda-meta" ] && verb=install
    specs=
    for package; do
        case $package in
            postgresql) specs="$specs postgresql>=15,<19" ;;
            *) specs="$specs $package>=3.10,<4.3" ;;
        esac
    done
    # As root, Postgres runs as another user, who must be able to read all this.
    umask 022
    # shellcheck disable=SC2086
    "$tool" $verb --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge $specs
}

sudo=
[ "$(id -u)" = 0 ] || sudo=sudo

with_apt() {
    echo "Installing $* with ${sudo:+sudo }apt-get. No system service will be started." >&2
    # Debian's own switches for "start nothing" and "make no cluster", set only for the moment.
    policy=/usr/sbin/policy-rc.d
    no_cluster=/etc/postgresql-common/createcluster.d/hookwell.conf
    added=$no_cluster
    trap '$sudo rm -f $added' EXIT
    trap 'exit 1' HUP INT TERM
    if [ ! -e $policy ]; then
        added="$added $policy"
        printf '#!/bin/sh\nexit 101\n' | $sudo tee $policy >/dev/null
        $sudo chmod 755 $policy
    fi
    $sudo mkdir -p "${no_cluster%/*}"
    echo 'create_main_cluster = false' | $sudo tee $no_cluster >/dev/null

    new_units=
    for unit in rabbitmq-server.service epmd.service epmd.socket postgresql.service pgbouncer.service; do
        [ -e /lib/systemd/system/$unit ] || new_units="$new_units $unit"
    done
    $sudo apt-get update -qq
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@"
    for unit in $new_units; do
        if has systemctl && [ -e "/lib/systemd/system/$unit" ]; then
            $sudo systemctl --quiet disable "$unit"
        fi
    done
}

# PgBouncer supports prepared statements from 1.21. Where apt's is older, Debian 13's is built from its source package.
pgbouncer_with_apt() {
    $sudo apt-get update -qq
    offered=$(LC_ALL=C apt-cache policy pgbouncer | sed -n 's/ *Candidate: \([0-9]\)/\1/p')
    if dpkg --compare-versions "${offered:-0}" ge 1.21; then
        with_apt pgbouncer
        return
    fi
    with_apt gcc libc6-dev make pkg-config libevent-dev libssl-dev debian-archive-keyring
    echo "Building PgBouncer from Debian 13's source package into $prefix." >&2
    work=$(mktemp -d)
    (
        umask 022
        chmod 755 "$work" && cd "$work" && mkdir -p lists/partial source
        echo "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian trixie main" >sources.list
        set -- -qq -o Dir::Etc::sourcelist="$work/sources.list" -o Dir::Etc::sourceparts=- \
            -o Dir::State::lists="$work/lists" -o Dir::Cache="$work" -o APT::Sandbox::User="$(id -un)"
        apt-get "$@" update
        apt-get "$@" source --download-only pgbouncer
        tar -xf pgbouncer_*.orig.tar.gz -C source --strip-components=1
        cd source
        CFLAGS=-O1 ./configure --quiet --without-cares >/dev/null
        make --silent pgbouncer >/dev/null
        mkdir -p "$prefix/bin" && cp pgbouncer "$prefix/bin/"
    )
    rm -rf "$work"
}

with_homebrew() {
    echo "Installing $* with Homebrew. No service will be started." >&2
    for package; do
        case $package in
            postgresql) brew install postgresql@18 ;;
            pgbouncer) brew install pgbouncer ;;
            *) brew install rabbitmq ;;
        esac
    done
}

for tool in micromamba mamba conda; do
    # conda-forge has no PgBouncer.
    if has $tool && [ "$1" != pgbouncer ]; then
        with_conda $tool "$@" && exit
        break
    fi
done
if has apt-get && { [ "$(id -u)" = 0 ] || has sudo; }; then
    if [ "$1" = pgbouncer ]; then pgbouncer_with_apt; else with_apt "$@"; fi
elif has brew; then
    with_homebrew "$@"
else
    echo "Could not install $* with micromamba, mamba, conda, apt-get or Homebrew." >&2
    exit 1
fi
