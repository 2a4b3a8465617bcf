//! A RabbitMQ node that shares nothing with the machine's: not its config, cookie or epmd.

use std::{
    collections::BTreeMap,
    env, fs,
    io::{Read, Write},
    net::{Ipv4Addr, TcpStream},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Arc,
    time::Duration,
};

use rustix::process::Signal;

use crate::{
    Error, Location, Port, Server,
    error::Doing,
    find::{self, Package},
    process,
    server::{Kind, Site},
};

const PACKAGE: Package = Package {
    name: "rabbitmq-server",
    wanted: "RabbitMQ with its Erlang",
    variable: "HOOKWELL_RABBITMQ_BIN",
    usual_places: || [vec!["/usr/sbin".into()], find::homebrew("rabbitmq", "sbin")].concat(),
};

/// For a small, shared machine: schedulers neither spin nor bind to cores, and tables start small.
const ERLANG_FLAGS: &str = "+pc unicode +P 262144 +sbwt none +sbwtdcpu none +sbwtdio none";
const LOOPBACK_ONLY: &str = "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}";

const FIRST_NODE: &str = "hookwell@localhost";

/// A private RabbitMQ.
pub type RabbitMq = Server<Node>;

pub struct Node {
    name: String,
    programs: Programs,
    /// A cluster's nodes find each other through the first one's epmd.
    epmd_port: Arc<Port>,
    distribution_port: Port,
}

pub(crate) struct Programs {
    scripts: PathBuf,
    erlang: PathBuf,
}

pub(crate) fn find() -> Result<Programs, Error> {
    PACKAGE.find(|place| {
        // Debian's and conda's commands are wrappers that switch user or home; these are behind them.
        let scripts = ["../lib/rabbitmq/sbin", "../lib/rabbitmq/bin", "."]
            .into_iter()
            .filter(|_| place.join("rabbitmq-server").is_file())
            .map(|relative| place.join(relative))
            .find(|scripts| scripts.join("rabbitmq-server").is_file())?;
        let erlang = [place.to_owned(), scripts.join("../../../bin")]
            .into_iter()
            .chain(find::search_path())
            .chain(find::homebrew("erlang", "bin"))
            .find(|bin| bin.join("erl").is_file() && bin.join("epmd").is_file())?;
        Some(Programs { scripts, erlang })
    })
}

impl Node {
    fn new(site: &Site, name: String, epmd_port: Arc<Port>) -> Result<Self, Error> {
        let mut config = format!(
            "listeners.tcp.1 = 127.0.0.1:{}\n\
             distribution.listener.interface = 127.0.0.1\n\
             default_user = hookwell\n\
             default_pass = {}\n\
             log.console = true\n\
             log.console.level = warning\n\
             log.file = false\n",
            site.port.number(),
            site.password
        );
        if name != FIRST_NODE {
            config += &format!(
                "cluster_formation.peer_discovery_backend = classic_config\n\
                 cluster_formation.classic_config.nodes.1 = {FIRST_NODE}\n\
                 cluster_formation.classic_config.nodes.2 = {name}\n"
            );
        }
        site.home.write("rabbitmq.conf", &config)?;
        site.home.write("enabled_plugins", "[].\n")?;
        Ok(Self {
            name,
            programs: find()?,
            epmd_port,
            distribution_port: Port::reserve()?,
        })
    }

    fn script(&self, name: &str, home: &Path) -> Command {
        let mut path = vec![self.programs.erlang.clone()];
        path.extend(find::search_path());
        let mut command = Command::new(self.programs.scripts.join(name));
        command
            .current_dir(home)
            .stdin(Stdio::null())
            .env_clear()
            .env("PATH", env::join_paths(path).unwrap_or_default())
            .env("HOME", home)
            .env("LANG", "C.UTF-8")
            .env("ERL_FLAGS", LOOPBACK_ONLY)
            .env("ERL_EPMD_ADDRESS", "127.0.0.1")
            .env("ERL_EPMD_PORT", self.epmd_port.number().to_string())
            .env("RABBITMQ_CTL_ERL_ARGS", LOOPBACK_ONLY)
            .env("RABBITMQ_NODENAME", &self.name);
        for (variable, file) in [
            ("RABBITMQ_CONF_ENV_FILE", "rabbitmq-env.conf"),
            ("RABBITMQ_CONFIG_FILE", "rabbitmq.conf"),
            ("RABBITMQ_ADVANCED_CONFIG_FILE", "advanced.config"),
            ("RABBITMQ_ENABLED_PLUGINS_FILE", "enabled_plugins"),
            ("RABBITMQ_MNESIA_BASE", "data"),
            ("RABBITMQ_LOG_BASE", "log"),
        ] {
            command.env(variable, home.join(file));
        }
        command
    }
}

impl Kind for Node {
    const NAME: &str = "RabbitMQ";
    const STOP: Signal = Signal::TERM;
    const ABORT: &str = "KILL";

    fn prepare(site: &Site) -> Result<Self, Error> {
        Self::new(site, FIRST_NODE.to_owned(), Arc::new(Port::reserve()?))
    }

    /// Left to itself, Erlang starts epmd as a daemon that outlives the node.
    fn companion(&self) -> Option<Command> {
        let mut epmd = Command::new(self.programs.erlang.join("epmd"));
        epmd.args(["-address", "127.0.0.1", "-port"])
            .arg(self.epmd_port.number().to_string());
        (self.name == FIRST_NODE).then_some(epmd)
    }

    fn command(&self, site: &Site) -> Result<Command, Error> {
        let port = self.distribution_port.number();
        let mut command = self.script("rabbitmq-server", &site.home.path);
        command
            .env("RABBITMQ_DIST_PORT", port.to_string())
            .env("RABBITMQ_SERVER_ERL_ARGS", ERLANG_FLAGS)
            // Makes the script exec Erlang instead of forking it, so that our child is the node.
            .env("RABBITMQ_ALLOW_INPUT", "1")
            .arg("-noinput");
        Ok(command)
    }

    /// Opens an AMQP handshake, whose first frame holds the version as a long string.
    fn probe(&self, site: &Site, _pid: u32) -> Option<String> {
        const FIELD: &[u8] = b"\x07versionS\0\0\0";
        let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, site.port.number())).ok()?;
        stream.set_read_timeout(Some(Duration::from_secs(5))).ok()?;
        stream.write_all(b"AMQP\0\0\x09\x01").ok()?;
        let mut frame = [0; 4096];
        let length = stream.read(&mut frame).ok()?;
        let mut windows = frame[..length].windows(FIELD.len());
        let start = windows.position(|window| window == FIELD)? + FIELD.len();
        let (length, rest) = frame[start..].split_first()?;
        String::from_utf8(rest.get(..usize::from(*length))?.to_vec()).ok()
    }

    fn url(site: &Site) -> String {
        let port = site.port.number();
        format!("amqp://hookwell:{}@127.0.0.1:{port}/%2f", site.password)
    }
}

impl Server<Node> {
    /// Starts a temporary cluster. Its nodes take the same credentials.
    pub fn cluster(size: usize) -> Result<Vec<Self>, Error> {
        let mut nodes = vec![Self::start(&Location::Temporary)?];
        while nodes.len() < size {
            let (first, name) = (&nodes[0], format!("hookwell{}@localhost", nodes.len()));
            nodes.push(Self::start_with(&Location::Temporary, |site| {
                let [from, to] =
                    [&first.site, site].map(|site| site.home.path.join(".erlang.cookie"));
                fs::copy(&from, to).doing("copy", &from)?;
                site.password.clone_from(&first.site.password);
                Node::new(site, name, first.kind.epmd_port.clone())
            })?);
        }
        Ok(nodes)
    }

    /// Kills a lone node, and starts an empty one at its address.
    pub fn replace(&self) -> Result<(), Error> {
        self.kill()?;
        let data = self.site.home.path.join("data");
        fs::remove_dir_all(&data).doing("remove", &data)?;
        self.restart()
    }
}

/// Each of these runs `rabbitmqctl`, which takes about a second.
impl Server<Node> {
    /// How many nodes of its cluster are running.
    pub fn running_nodes(&self) -> Result<usize, Error> {
        let nodes = self.ctl(&["eval", "rabbit_nodes:all_running()."])?;
        Ok(nodes.matches('@').count())
    }

    /// Closes the connections of all this node's clients.
    pub fn cut_connections(&self) -> Result<(), Error> {
        self.ctl(&["close_all_connections", "cut on purpose"])
            .map(drop)
    }

    /// Raises the disk alarm, which blocks every connection that publishes.
    pub fn raise_alarm(&self) -> Result<(), Error> {
        self.ctl(&["set_disk_free_limit", "1000000000GB"]).map(drop)
    }

    pub fn clear_alarm(&self) -> Result<(), Error> {
        self.ctl(&["set_disk_free_limit", "50MB"]).map(drop)
    }

    /// Applies a policy, given as JSON, to the queues whose names start with `prefix`.
    pub fn set_policy(&self, prefix: &str, definition: &str) -> Result<(), Error> {
        let pattern = format!("^{prefix}");
        self.ctl(&[
            "set_policy",
            "--apply-to",
            "queues",
            prefix,
            &pattern,
            definition,
        ])
        .map(drop)
    }

    /// Stops a quorum queue's process on this node, as a crash while it is being created does.
    pub fn stop_queue(&self, name: &str) -> Result<(), Error> {
        let member = member(name);
        self.eval(&format!("ok = ra:stop_server(quorum_queues, {member})."))
    }

    pub fn start_queue(&self, name: &str) -> Result<(), Error> {
        let member = member(name);
        self.eval(&format!("ok = ra:restart_server(quorum_queues, {member})."))
    }

    /// Gives a quorum queue of one member a second that never answers, so that it has no majority.
    pub fn deprive_of_majority(&self, name: &str) -> Result<(), Error> {
        let member = member(name);
        self.eval(&format!(
            "{{ok, _, _}} = ra:add_member({member}, setelement(2, {member}, absent@localhost), 30000)."
        ))
    }

    /// Has the channel of a quorum queue's only consumer drop the next delivery, as a change of leader can.
    pub fn lose_next_delivery(&self, name: &str) -> Result<(), Error> {
        self.eval(&format!(
            r#"{{ok, Queue}} = rabbit_amqqueue:lookup(rabbit_misc:r(<<"/">>, queue, <<"{name}">>)),
            [Consumer] = rabbit_amqqueue:consumers(Queue),
            Caller = self(),
            Lose = fun(State) ->
                Caller ! waiting,
                receive {{_, {{queue_event, _, {{_, {{machine, {{delivery, _, _}}}}}}}}}} -> State end
            end,
            spawn(fun() -> sys:replace_state(element(1, Consumer), Lose, infinity) end),
            receive waiting -> ok end."#
        ))
    }

    /// The state of each client's connection, such as `running` or `blocked`.
    pub fn connections(&self) -> Result<Vec<String>, Error> {
        let table = self.ctl(&["list_connections", "--no-table-headers", "state"])?;
        Ok(table.lines().map(str::to_owned).collect())
    }

    pub fn delete_queue(&self, name: &str) -> Result<(), Error> {
        self.ctl(&["delete_queue", name]).map(drop)
    }

    /// Messages by queue, unacknowledged ones included. RabbitMQ refreshes these every 5 seconds.
    pub fn queue_depths(&self) -> Result<BTreeMap<String, u64>, Error> {
        let table = self.ctl(&["list_queues", "--no-table-headers", "name", "messages"])?;
        let rows = table.lines().filter_map(|row| row.split_once('\t'));
        let depths = rows.map(|(name, depth)| (name.to_owned(), depth.parse().unwrap_or(0)));
        Ok(depths.collect())
    }

    fn eval(&self, expression: &str) -> Result<(), Error> {
        self.ctl(&["eval", expression]).map(drop)
    }

    /// Runs `rabbitmqctl`, and gives what it printed.
    pub fn ctl(&self, arguments: &[&str]) -> Result<String, Error> {
        let mut command = self.kind.script("rabbitmqctl", &self.site.home.path);
        process::output("rabbitmqctl", command.arg("--quiet").args(arguments))
    }
}

/// This node's member of a quorum queue in the default vhost, as an Erlang term.
fn member(queue: &str) -> String {
    format!("{{'%2F_{queue}', node()}}")
}
