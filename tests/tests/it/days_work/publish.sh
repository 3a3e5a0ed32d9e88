# Usage: publish.sh URL
# Fills the current folder with three registries, each of which has the package `greeting`.
url=$1
mkdir -p source cargo/gr/ee npm pypi/greeting
cd source

mkdir -p greeting-1.0.0/src
printf '[package]\nname = "greeting"\nversion = "1.0.0"\nedition = "2021"\n' >greeting-1.0.0/Cargo.toml
echo 'pub const TEXT: &str = "hello from cargo";' >greeting-1.0.0/src/lib.rs
tar -czf ../cargo/greeting.crate greeting-1.0.0
checksum=$(sha256sum ../cargo/greeting.crate | cut -d ' ' -f 1)
printf '{"dl": "%s/cargo/{crate}.crate"}' "$url" >../cargo/config.json
printf '{"name": "greeting", "vers": "1.0.0", "deps": [], "features": {}, "cksum": "%s"}\n' \
  "$checksum" >../cargo/gr/ee/greeting

mkdir package
echo '{"name": "greeting", "version": "1.0.0"}' >package/package.json
echo 'module.exports = "hello from npm";' >package/index.js
tar -czf ../npm/greeting.tgz package
cat >../npm/greeting <<END
{"name": "greeting", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0":
  {"name": "greeting", "version": "1.0.0", "dist": {"tarball": "$url/npm/greeting.tgz"}}}}
END

info=greeting-1.0.0.dist-info
wheel=greeting-1.0.0-py3-none-any.whl
mkdir $info
echo 'TEXT = "hello from pip"' >greeting.py
printf 'Metadata-Version: 2.1\nName: greeting\nVersion: 1.0.0\n' >$info/METADATA
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >$info/WHEEL
touch $info/RECORD
python3 -m zipfile --create ../pypi/greeting/$wheel greeting.py $info
echo "<a href='$wheel'>$wheel</a>" >../pypi/greeting/index.html

# The user's own settings lead each package manager here.
mkdir -p ~/.cargo ~/.npm ~/.config/pip
printf '[source.crates-io]\nreplace-with = "ours"\n[source.ours]\nregistry = "sparse+%s/cargo/"\n' \
  "$url" >~/.cargo/config.toml
printf 'registry=%s/npm/\naudit=false\nupdate-notifier=false\n' "$url" >~/.npmrc
printf '[global]\nindex-url = %s/pypi/\ndisable-pip-version-check = true\n' "$url" >~/.config/pip/pip.conf
