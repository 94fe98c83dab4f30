//! What OpenStreetMap's tags mean for each kind of traffic.

use serde::Deserialize;

use super::Access::{self, Barred, Limited, Open};
use super::Rules;

/// Every tag of a way that is read.
pub const KEYS: &[&str] = &[
    "highway",
    "route",
    "area",
    "junction",
    "maxspeed",
    "oneway",
    "oneway:bicycle",
    "oneway:bus",
    "oneway:psv",
    "cycleway",
    "access",
    "vehicle",
    "motor_vehicle",
    "motorcar",
    "psv",
    "bus",
    "bicycle",
    "foot",
];

/// Traffic averages this share of a speed limit.
const SHARE_OF_LIMIT: f32 = 0.8;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Profile {
    Car,
    Bus,
    Bike,
    Foot,
}

/// The usual km/h of motor traffic, and the access of a car, a bus, a bike and a walker. None means
/// that they do not go there unless a tag of their own says so.
pub(super) fn class(highway: &str) -> Option<(f32, [Option<Access>; 4])> {
    let (open, limited, barred) = (Some(Open), Some(Limited), Some(Barred));
    Some(match highway {
        "motorway" => (90.0, [open, open, None, None]),
        "motorway_link" => (50.0, [open, open, None, None]),
        "trunk" => (70.0, [open, open, limited, limited]),
        "primary" => (55.0, [open; 4]),
        "secondary" => (48.0, [open; 4]),
        "tertiary" | "trunk_link" => (40.0, [open; 4]),
        "primary_link" | "secondary_link" | "unclassified" | "road" => (32.0, [open; 4]),
        "residential" | "tertiary_link" => (26.0, [open; 4]),
        "service" | "living_street" | "ferry" => (15.0, [open; 4]),
        "track" => (15.0, [limited, limited, open, open]),
        "busway" | "bus_guideway" => (40.0, [barred, open, limited, limited]),
        "pedestrian" => (10.0, [barred, barred, limited, open]),
        "cycleway" | "path" => (15.0, [None, None, open, open]),
        "footway" | "bridleway" | "platform" => (10.0, [None, None, limited, open]),
        "steps" | "corridor" => (5.0, [None, None, barred, open]),
        _ => return None,
    })
}

impl Profile {
    /// The keys that speak of it, the narrowest first.
    fn modes(self) -> &'static [&'static str] {
        match self {
            Profile::Car => &["motorcar", "motor_vehicle", "vehicle"],
            Profile::Bus => &["bus", "psv", "motor_vehicle", "vehicle"],
            Profile::Bike => &["bicycle", "vehicle"],
            Profile::Foot => &["foot"],
        }
    }

    /// None if a way with these tags is no road for it.
    pub fn rules<'a>(self, tag: impl Fn(&str) -> Option<&'a str>) -> Option<Rules> {
        let highway = tag("highway").or(tag("route").filter(|&route| route == "ferry"))?;
        let (usual, by_class) = class(highway)?;
        let is_motor = matches!(self, Profile::Car | Profile::Bus);
        let own = self.modes().iter().find_map(|key| tag(key).and_then(access));
        let access = match (by_class[self as usize], own) {
            _ if is_motor && tag("area") == Some("yes") => return None,
            (None, None | Some(Barred)) => return None,
            (_, Some(own)) => own,
            (Some(usual), None) => {
                tag("access").and_then(access).filter(|&own| own > usual).unwrap_or(usual)
            }
        };
        let limit = tag("maxspeed").and_then(kilometres_an_hour);
        let speed = match self {
            // A high limit on a lane says little of how fast one can go there.
            _ if is_motor => limit.map_or(usual, |limit| match highway {
                "road" => SHARE_OF_LIMIT * limit,
                _ => (SHARE_OF_LIMIT * limit).min(1.5 * usual),
            }),
            Profile::Bike => usual.min(15.0),
            _ => 5.0,
        };
        let [along, against] = self.directions(highway, &tag);
        let access = [along, against].map(|is_allowed| if is_allowed { access } else { Barred });
        Some(Rules { speed: speed / 3.6, access })
    }

    fn directions<'a>(self, highway: &str, tag: &impl Fn(&str) -> Option<&'a str>) -> [bool; 2] {
        let own = match self {
            Profile::Foot => Some("no"),
            Profile::Bike if tag("cycleway").is_some_and(|v| v.starts_with("opposite")) => {
                Some("no")
            }
            Profile::Bike => tag("oneway:bicycle"),
            Profile::Bus => tag("oneway:bus").or(tag("oneway:psv")),
            Profile::Car => None,
        };
        let is_implied =
            highway == "motorway" || matches!(tag("junction"), Some("roundabout" | "circular"));
        match own.or(tag("oneway")) {
            Some("yes" | "true" | "1") => [true, false],
            Some("-1" | "reverse") => [false, true],
            Some(_) => [true, true],
            None => [true, !is_implied],
        }
    }

    /// Whether a turn restriction with these tags names the only turn allowed. None if it does not
    /// bind this traffic.
    pub fn restriction<'a>(self, tag: impl Fn(&str) -> Option<&'a str>) -> Option<bool> {
        let is_excepted =
            |except: &str| except.split(';').any(|m| self.modes().contains(&m.trim()));
        let own = self.modes().iter().find_map(|mode| tag(&format!("restriction:{mode}")));
        let binds = match tag("type").and_then(|kind| kind.strip_prefix("restriction:")) {
            Some(mode) => self.modes().contains(&mode),
            None => self != Profile::Foot,
        };
        let general =
            tag("restriction").filter(|_| binds && !tag("except").is_some_and(is_excepted));
        match own.or(general)?.split_once('_')? {
            (_, "right_turn_on_red" | "left_turn_on_red") => None,
            ("only", _) => Some(true),
            ("no", _) => Some(false),
            _ => None,
        }
    }
}

fn access(value: &str) -> Option<Access> {
    match value {
        "yes" | "designated" | "permissive" | "official" => Some(Open),
        "destination" | "delivery" | "customers" | "private" | "permit" | "agricultural"
        | "forestry" | "dismount" | "discouraged" | "use_sidepath" => Some(Limited),
        "no" => Some(Barred),
        _ => None,
    }
}

fn kilometres_an_hour(limit: &str) -> Option<f32> {
    let (number, unit) = limit.strip_suffix("mph").map_or((limit, 1.0), |miles| (miles, 1.609));
    let speed = number.trim_end_matches("km/h").trim().parse::<f32>().ok()? * unit;
    (2.0..=400.0).contains(&speed).then_some(speed)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tags(text: &'static str) -> impl Fn(&str) -> Option<&'static str> {
        move |key| text.split(',').find_map(|tag| tag.strip_prefix(key)?.strip_prefix('='))
    }

    #[test]
    fn each_kind_of_traffic_reads_its_own_tags() {
        let profiles = [Profile::Car, Profile::Bus, Profile::Bike, Profile::Foot];
        let (both, one_way) = (Some([Open; 2]), Some([Open, Barred]));
        let (limited, barred) = (Some([Limited; 2]), Some([Barred; 2]));
        for (text, expected) in [
            ("highway=motorway", [one_way, one_way, None, None]),
            ("highway=motorway,oneway=no", [both, both, None, None]),
            ("highway=primary,junction=roundabout", [one_way, one_way, one_way, both]),
            ("highway=residential,oneway=yes,oneway:bicycle=no", [one_way, one_way, both, both]),
            ("highway=service,access=no,psv=yes", [barred, both, barred, barred]),
            ("highway=service,motor_vehicle=private", [limited, limited, both, both]),
            ("highway=footway,access=yes", [None, None, limited, both]),
            ("highway=footway,bicycle=designated", [None, None, both, both]),
            ("highway=proposed", [None; 4]),
            ("route=ferry,motorcar=no", [barred, both, both, both]),
        ] {
            assert_eq!(profiles.map(|own| Some(own.rules(tags(text))?.access)), expected, "{text}");
        }
        for (text, expected) in [
            ("restriction=no_left_turn,except=psv; bicycle", [Some(false), None, None, None]),
            ("restriction:bus=only_straight_on", [None, Some(true), None, None]),
            ("type=restriction:bus,restriction=no_u_turn", [None, Some(false), None, None]),
            ("restriction=no_right_turn_on_red", [None; 4]),
        ] {
            assert_eq!(profiles.map(|own| own.restriction(tags(text))), expected, "{text}");
        }
        assert_eq!(
            ["30", "20 mph", "none"].map(kilometres_an_hour),
            [Some(30.0), Some(32.18), None]
        );
    }
}
