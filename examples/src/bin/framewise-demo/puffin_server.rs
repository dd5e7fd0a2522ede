//! Serves the run to puffin_viewer.

use anyhow::Context;

/// The flag that turns puffin on.
#[derive(clap::Args)]
pub struct PuffinFlag {
    /// Serve puffin on this port of 127.0.0.1 [default: 8585]
    #[arg(long, value_name = "PORT", help_heading = "Recording")]
    #[arg(num_args = 0..=1, default_missing_value = "8585")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    puffin: Option<u16>,
}

impl PuffinFlag {
    /// The server runs until it is dropped.
    pub fn serve(&self) -> anyhow::Result<Option<puffin_http::Server>> {
        let Some(port) = self.puffin else {
            return Ok(None);
        };
        let address = format!("127.0.0.1:{port}");
        let server = puffin_http::Server::new(&address)
            .with_context(|| format!("cannot serve puffin on {address}"))?;
        puffin::set_scopes_on(true);
        Ok(Some(server))
    }
}
