//! How each container runtime of Slurm is told the image, the mounts and the folder to start in.

use crate::base::text::{Text, text};
use crate::catalog::Runtime;
use crate::kube::expansion::verbatim;
use crate::kube::names::is_file_or_url;

pub struct Contained {
    pub runtime: Runtime,
    pub image: Text,
    /// Each as `source:target`, perhaps with `:ro`.
    pub binds: Vec<Text>,
    /// Apptainer's flag for the chip's driver.
    pub device_flag: Option<Text>,
}

impl Contained {
    /// The words between the runtime's own name and the program's. Pyxis has none, since srun starts it.
    pub fn words(&self, workdir: Option<&Text>, has_command: bool) -> Vec<Text> {
        let mut words = Vec::new();
        match self.runtime {
            Runtime::None | Runtime::Pyxis => {}
            Runtime::Apptainer | Runtime::Singularity => {
                words.extend([if has_command { "exec" } else { "run" }, "--no-eval"].map(Text::new));
                words.extend(self.device_flag.clone());
                words.extend(workdir.into_iter().flat_map(|folder| ["--pwd".into(), folder.clone()]));
                words.extend(self.binds.iter().flat_map(|bind| ["--bind".into(), bind.clone()]));
                words.push(self.reference());
            }
            Runtime::Shifter => {
                words.push(text!("--image={}", self.reference()));
                words.extend(workdir.map(|folder| text!("--workdir={folder}")));
                words.extend(self.binds.iter().map(|bind| text!("--volume={bind}")));
                words.extend((!has_command).then(|| "--entrypoint".into()));
                words.push("--".into());
            }
        }
        words
    }

    /// `name` keeps the container from one step to the next, and with it what was installed there.
    pub fn srun_options(&self, name: Option<Text>) -> Vec<Text> {
        if self.runtime != Runtime::Pyxis {
            return Vec::new();
        }
        let mut options = vec![text!("--container-image={}", self.reference())];
        if !self.binds.is_empty() {
            options.push(text!("--container-mounts={}", self.binds.join(",")));
        }
        if let Some(name) = name {
            options.extend([text!("--container-name={name}"), "--container-writable".into()]);
        }
        options
    }

    /// The image as the runtime spells it. A file or a URL is the user's own spelling.
    fn reference(&self) -> Text {
        let image = &self.image;
        let is_pyxis = self.runtime == Runtime::Pyxis;
        let spelt = match image.split_once('/').filter(|(registry, _)| registry.contains(['.', ':'])) {
            // Pyxis takes whatever does not start like a path for the name of an image in a registry.
            _ if is_pyxis && image.ends_with(".sqsh") && !image.starts_with(['/', '.']) => text!("./{image}"),
            _ if is_file_or_url(image) || image.contains('#') => image.clone(),
            Some((registry, path)) if is_pyxis => text!("{registry}#{path}"),
            _ if is_pyxis || self.runtime == Runtime::Shifter => image.clone(),
            _ => text!("docker://{image}"),
        };
        verbatim(&spelt).into()
    }
}
