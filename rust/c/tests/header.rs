//! The committed header is the one that cbindgen makes from the sources.

use std::path::Path;

#[test]
fn the_header_is_current() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(root.join("cbindgen.toml")).unwrap();
    let builder = cbindgen::Builder::new().with_config(config).with_src(root.join("src/lib.rs"));
    let mut generated = Vec::new();
    builder.generate().unwrap().write(&mut generated);

    let path = root.join("include/forestrs.h");
    if std::env::var_os("FORESTRS_WRITE_HEADER").is_some() {
        std::fs::write(&path, &generated).unwrap();
    }
    // By lines, since git may have changed their endings.
    let committed = std::fs::read_to_string(path).unwrap();
    assert!(
        committed.lines().eq(str::from_utf8(&generated).unwrap().lines()),
        "To refresh the header, run: FORESTRS_WRITE_HEADER=1 cargo test -p forestrs-c --test header"
    );
}
