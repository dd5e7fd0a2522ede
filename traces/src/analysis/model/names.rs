//! Sites, and the names that they share.

use foldhash::HashMap;

use crate::format::{Site, SiteId};

/// Stands for one name in one trace. Sites with the same name have the same id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct NameId(pub u32);

/// The name of a site whose definition is not in the trace.
const UNKNOWN: &str = "(unknown)";

#[derive(Debug)]
pub(crate) struct Names {
    sites: HashMap<SiteId, (Site, NameId)>,
    texts: Vec<String>,
}

impl Names {
    pub fn new(sites: Vec<Site>) -> Names {
        let mut texts = vec![UNKNOWN.to_owned()];
        let mut ids = HashMap::default();
        ids.insert(UNKNOWN.to_owned(), NameId(0));
        let sites = sites.into_iter().map(|site| {
            let id = *ids.entry(site.name.clone()).or_insert_with(|| {
                texts.push(site.name.clone());
                NameId(texts.len() as u32 - 1)
            });
            (site.id, (site, id))
        });
        let sites = sites.collect();
        Names { sites, texts }
    }

    pub fn site(&self, id: SiteId) -> Option<&Site> {
        self.sites.get(&id).map(|(site, _)| site)
    }

    pub fn sites(&self) -> impl Iterator<Item = &Site> {
        self.sites.values().map(|(site, _)| site)
    }

    pub fn of(&self, id: SiteId) -> NameId {
        self.sites.get(&id).map_or(NameId(0), |&(_, name)| name)
    }

    pub fn text(&self, name: NameId) -> &str {
        &self.texts[name.0 as usize]
    }

    pub fn id(&self, name: &str) -> Option<NameId> {
        let place = self.texts.iter().position(|text| text == name)?;
        Some(NameId(place as u32))
    }

    pub fn has(&self, name: &str) -> bool {
        self.id(name).is_some()
    }

    pub fn len(&self) -> usize {
        self.texts.len()
    }
}
