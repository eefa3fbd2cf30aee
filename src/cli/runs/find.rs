//! From a NAME to a run, on one of several clusters.

use super::Stop;
use super::places::{Connected, Place};
use crate::base::diagnostic::{Code, Diagnostic};
use crate::base::text::{Text, and_list, nearest, shown};
use crate::diagnose::Run;
use crate::launch::Which;

/// Each cluster is reached once, and only when it is needed.
pub struct Finder {
    places: Vec<Place>,
    pub connected: Vec<Connected>,
}

/// A run, and the position of its cluster among the connected ones.
pub type Found = (usize, Run);

impl Finder {
    pub fn new(places: Vec<Place>) -> Self {
        Self { places, connected: Vec::new() }
    }

    fn reach(&mut self, place: &Place) -> Result<usize, Stop> {
        if let Some(index) = self.connected.iter().position(|other| other.place.route == place.route) {
            return Ok(index);
        }
        self.connected.push(place.connect()?);
        Ok(self.connected.len() - 1)
    }

    fn runs_at(&mut self, place: &Place, which: Which<'_>) -> Result<Vec<Found>, Stop> {
        let index = self.reach(place)?;
        let runs = self.connected[index].scheduler.runs(which).map_err(|failure| place.stop(failure))?;
        Ok(runs.into_iter().map(|run| (index, run)).collect())
    }

    /// The runs of all clusters, the newest last, and why some cluster's are missing.
    pub fn all(&mut self, which: Which<'_>) -> (Vec<Found>, Vec<Stop>) {
        let mut runs = Vec::new();
        let mut stops = Vec::new();
        for place in self.places.clone() {
            match self.runs_at(&place, which) {
                Ok(found) => runs.extend(found),
                Err(stop) => stops.push(stop),
            }
        }
        runs.sort_by_key(|(_, run)| (run.ticket.submitted, run.name.clone()));
        // Two routes may lead to one place.
        runs.dedup_by(|(_, one), (_, other)| one.name == other.name && one.ticket == other.ticket);
        (runs, stops)
    }

    /// A run's own name is looked for cluster by cluster. A job's name means the user's newest run on any, so all of
    /// them must answer.
    pub fn find(&mut self, name: &Text) -> Result<Option<Found>, Stop> {
        let mut of_job: Vec<Found> = Vec::new();
        let mut first_stop = None;
        for place in self.places.clone() {
            match self.search(&place, name, &mut of_job) {
                Ok(Some(found)) => return Ok(Some(found)),
                Ok(None) => {}
                Err(stop) => first_stop = first_stop.or(Some(stop)),
            }
        }
        let is_own = |(index, run): &Found| run.ticket.owner == *self.connected[*index].scheduler.owner();
        let newest = of_job.iter().filter(|found| is_own(found)).max_by_key(|(_, run)| run.ticket.submitted);
        match first_stop {
            Some(stop) => Err(stop),
            None => Ok(newest.or(of_job.iter().find(|(_, run)| run.name == *name)).cloned()),
        }
    }

    fn search(&mut self, place: &Place, name: &Text, of_job: &mut Vec<Found>) -> Result<Option<Found>, Stop> {
        let index = self.reach(place)?;
        if let Some(run) = self.connected[index].scheduler.workload(name).map_err(|failure| place.stop(failure))? {
            return Ok(Some((index, run)));
        }
        for (index, run) in self.runs_at(place, Which::Everyones)? {
            if run.ticket.job == *name {
                of_job.push((index, run));
            } else if run.name == *name {
                return Ok(Some((index, run)));
            }
        }
        Ok(None)
    }

    pub fn require(&mut self, name: &Text) -> Result<Found, Stop> {
        self.find(name)?.ok_or_else(|| self.unknown(name).into())
    }

    pub fn unknown(&mut self, name: &str) -> Diagnostic {
        let places = and_list(self.connected.iter().map(Connected::describe));
        let error = Diagnostic::general(Code::NoRun, format!("there is no run {} in {places}", shown(name)));
        let (own, _) = self.all(Which::Own);
        match nearest(name, own.iter().flat_map(|(_, run)| [run.name.as_str(), run.ticket.job.as_str()])) {
            Some(near) => error.help(format!("did you mean `{near}`?")),
            None => error.help(
                "`accelc status` lists yours. Kubernetes forgets a run that is cancelled, and Slurm without \
                 accounting forgets a job's id some minutes after its end",
            ),
        }
    }
}
