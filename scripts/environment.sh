# Sourced by the other scripts, from the repository's root: puts the tools that `scripts/setup` installs on the path.
export VIRTUAL_ENV=$PWD/.venv
if [ -d .toolchain/conda-meta ]; then
  export CONDA_PREFIX=$PWD/.toolchain PATH=$PWD/.toolchain/bin:$PATH
  export CXX=${CXX:-clang++} LDFLAGS=${LDFLAGS:--fuse-ld=lld}
fi
for tools in "$VIRTUAL_ENV"/lib/python3*/site-packages/nvidia/cu13/bin; do PATH=$tools:$PATH; done
export PATH=$VIRTUAL_ENV/bin:$PATH
# With paths relative to the checkout, every clone shares one compiler cache.
export CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1 CCACHE_DEPEND=1
# Where no locale is set, Python sets one, and the wheel's build would then miss all that the first build has cached.
export CCACHE_SLOPPINESS=include_file_mtime,include_file_ctime,time_macros,locale
