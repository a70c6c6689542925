//! A QEMU machine with blank disks, behind a Redfish endpoint that really switches and boots it.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use serde_json::{Value, json};
use wiremock::{Mock, MockServer, Request, ResponseTemplate};

use crate::support::Site;
use crate::support::tls::terminate_tls;

const SYSTEM: &str = "/redfish/v1/Systems/1";

pub struct Guest {
    pub port: u16,
    machine: Arc<Mutex<Machine>>,
    _server: MockServer,
}

pub struct Shape {
    pub is_arm: bool,
    pub tap: String,
    pub mac: String,
}

struct Machine {
    shape: Shape,
    folder: PathBuf,
    qemu: Option<Child>,
    is_shutting_down: bool,
    boot: Value,
}

impl Guest {
    /// It has the disks `boot.raw` and `data.raw`, whose serials are BOOT and DATA, and its own serial is GUEST1.
    pub async fn start(site: &Site, shape: Shape) -> Self {
        let vars = if shape.is_arm {
            "/usr/share/AAVMF/AAVMF_VARS.fd"
        } else {
            "/usr/share/OVMF/OVMF_VARS_4M.fd"
        };
        std::fs::copy(vars, site.path("vars.fd")).expect("has tests/lab/qemu.sh been run?");
        let boot =
            json!({"BootSourceOverrideTarget": "None", "BootSourceOverrideEnabled": "Disabled"});
        let machine = Machine {
            shape,
            folder: site.path(""),
            qemu: None,
            is_shutting_down: false,
            boot,
        };
        let (machine, server) = (
            Arc::new(Mutex::new(machine)),
            MockServer::builder().start().await,
        );
        let (answering, watched) = (Arc::downgrade(&machine), Arc::downgrade(&machine));
        let answer =
            move |request: &Request| answering.upgrade().unwrap().lock().unwrap().answer(request);
        Mock::given(wiremock::matchers::any())
            .respond_with(answer)
            .mount(&server)
            .await;
        std::thread::spawn(move || keep_running(&watched));
        Self {
            port: terminate_tls(*server.address(), site).await,
            machine,
            _server: server,
        }
    }

    pub fn next_boot(&self) -> Value {
        self.machine.lock().unwrap().boot["BootSourceOverrideEnabled"].clone()
    }
}

/// QEMU ends at each reboot, so that the next boot can have another order.
fn keep_running(machine: &Weak<Mutex<Machine>>) {
    while let Some(machine) = machine.upgrade() {
        let mut machine = machine.lock().unwrap();
        if machine
            .qemu
            .take_if(|qemu| qemu.try_wait().unwrap().is_some())
            .is_some()
            && !machine.is_shutting_down
        {
            machine.power_on();
        }
        drop(machine);
        std::thread::sleep(Duration::from_millis(200));
    }
}

impl Machine {
    fn answer(&mut self, request: &Request) -> ResponseTemplate {
        let (link, body) = (
            |path: &str| json!({"@odata.id": path}),
            request.body_json().unwrap_or(Value::Null),
        );
        let found = match (request.method.as_str(), request.url.path()) {
            ("GET", "/redfish/v1/") => json!({"Systems": link("/redfish/v1/Systems")}),
            ("GET", "/redfish/v1/Systems") => json!({"Members": [link(SYSTEM)]}),
            ("GET", SYSTEM) => json!({
                "SerialNumber": "GUEST1",
                "PowerState": if self.qemu.is_some() { "On" } else { "Off" },
                "Boot": self.boot,
                "EthernetInterfaces": link("/ports"),
                "Actions": {"#ComputerSystem.Reset": {"target": "/redfish/v1/reset"}},
            }),
            ("GET", "/ports") => {
                json!({"Members": [{"@odata.id": "/ports/1", "MACAddress": self.shape.mac}]})
            }
            ("PATCH", SYSTEM) => std::mem::replace(&mut self.boot, body["Boot"].clone()),
            ("POST", "/redfish/v1/reset") => self.reset(body["ResetType"].as_str().unwrap()),
            _ => return ResponseTemplate::new(404),
        };
        ResponseTemplate::new(200).set_body_json(found)
    }

    fn reset(&mut self, kind: &str) -> Value {
        match (kind, &mut self.qemu) {
            ("On", None) => self.power_on(),
            ("GracefulShutdown", Some(qemu)) => {
                self.is_shutting_down = true;
                qemu.stdin
                    .as_mut()
                    .unwrap()
                    .write_all(b"system_powerdown\n")
                    .unwrap();
            }
            ("ForceOff", _) => self.cut_power(),
            _ => panic!("{kind} is not expected now"),
        }
        json!({})
    }

    fn cut_power(&mut self) {
        if let Some(mut qemu) = self.qemu.take() {
            _ = (qemu.kill(), qemu.wait());
        }
    }

    fn power_on(&mut self) {
        let target = self.boot["BootSourceOverrideTarget"]
            .as_str()
            .unwrap()
            .to_owned();
        if self.boot["BootSourceOverrideEnabled"] == "Once" {
            self.boot = json!({"BootSourceOverrideTarget": "None", "BootSourceOverrideEnabled": "Disabled"});
        }
        let (program, board, code) = match self.shape.is_arm {
            true => (
                "qemu-system-aarch64",
                "virt -cpu cortex-a72",
                "/usr/share/AAVMF/AAVMF_CODE.fd",
            ),
            false => (
                "qemu-system-x86_64",
                "q35 -cpu qemu64",
                "/usr/share/OVMF/OVMF_CODE_4M.fd",
            ),
        };
        let (Shape { tap, mac, .. }, pxe) =
            (&self.shape, if target == "UefiHttp" { "n" } else { "y" });
        let network_first = if target == "None" { "" } else { ",bootindex=0" };
        // The data disk comes first, so that "the first disk" is the wrong one.
        let line = format!(
            "-machine {board} -accel tcg -m 1536 -nodefaults -display none -no-reboot -monitor stdio \
             -chardev file,id=console,path=console.log,append=on -serial chardev:console -smbios type=1,serial=GUEST1 \
             -drive if=pflash,format=raw,readonly=on,file={code} -drive if=pflash,format=raw,file=vars.fd \
             -fw_cfg name=opt/org.tianocore/IPv4PXESupport,string={pxe} -fw_cfg name=opt/org.tianocore/IPv6PXESupport,string=n \
             -drive if=none,id=data,format=raw,cache=unsafe,file=data.raw -device virtio-blk-pci,drive=data,serial=DATA \
             -drive if=none,id=boot,format=raw,cache=unsafe,file=boot.raw -device nvme,drive=boot,serial=BOOT,bootindex=1 \
             -netdev tap,id=net,ifname={tap},script=no,downscript=no -device virtio-rng-pci \
             -device virtio-net-pci,netdev=net,mac={mac},romfile={network_first}"
        );
        let mut command = Command::new(program);
        command
            .args(line.split_whitespace())
            .current_dir(&self.folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::null());
        (self.qemu, self.is_shutting_down) = (Some(command.spawn().unwrap()), false);
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        self.cut_power();
    }
}
