use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::{env, fs};

use libloading::Library;
use tempfile::TempDir;

/// A copy of the library under a path of its own, so that no two tests share its statics.
pub struct Plugin {
    library: Library,
    _folder: TempDir,
}

impl Plugin {
    /// Loads the library with `edit` made to its file, as a rebuild would.
    pub fn edited(edit: impl FnOnce(&mut [u8])) -> Self {
        let name = format!("{DLL_PREFIX}framewise_plugin{DLL_SUFFIX}");
        let mut bytes = fs::read(env::current_exe().unwrap().with_file_name(&name)).unwrap();
        edit(&mut bytes);
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let path = folder.path().join(name);
        fs::write(&path, bytes).unwrap();
        Self {
            // SAFETY: the library runs nothing of its own as it loads.
            library: unsafe { Library::new(path) }.unwrap(),
            _folder: folder,
        }
    }

    pub fn load() -> Self {
        Self::edited(|_| ())
    }

    /// `F` must be the function's type in `src/lib.rs`, and be called only while it is loaded.
    pub fn get<F: Copy>(&self, name: &str) -> F {
        // SAFETY: see above; the callers are these tests.
        *unsafe { self.library.get::<F>(name.as_bytes()) }.unwrap()
    }

    pub fn refusal(&self, jobs: &framewise::Spawner) -> Option<String> {
        type Attach = fn(&framewise::Spawner, &mut dyn FnMut(&str));
        let attach: Attach = self.get("attach");
        let mut refusal = None;
        attach(jobs, &mut |why| refusal = Some(why.to_owned()));
        refusal
    }
}
