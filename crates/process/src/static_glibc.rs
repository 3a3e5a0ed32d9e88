//! Keeping a statically linked glibc from loading another machine's libraries.

/// Has users and hosts looked up only in the ways that are built in. To follow the machine's own
/// `nsswitch.conf`, a static glibc would load its modules, and those of another version can crash it.
/// Call it at the start of `main`. In any other build it does nothing.
pub fn use_built_in_lookups() {
    #[cfg(all(target_os = "linux", target_env = "gnu", target_feature = "crt-static"))]
    #[allow(unsafe_code)]
    {
        use libc::{c_char, c_int};

        unsafe extern "C" {
            fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
        }
        for (database, services) in [(c"passwd", c"files"), (c"hosts", c"files dns")] {
            // SAFETY: both strings end in NUL and last for ever.
            unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
        }
    }
}
