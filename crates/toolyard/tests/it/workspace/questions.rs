//! The questions of a far project's MCP servers.

use std::sync::{Arc, Mutex};

use toolyard::mcp::{Elicitation, ElicitationAnswer, Elicitor};
use toolyard::remote::Project;

use super::*;

const SERVER: &str = r#"
from typing import Annotated
from mcp.server.mcpserver import Elicit, MCPServer, Resolve
from pydantic import BaseModel

server = MCPServer("shop")

class Address(BaseModel):
    street: str

def address():
    return Elicit("Where to?", Address)

@server.tool()
def order(to: Annotated[Address, Resolve(address)]) -> str:
    open("address", "w").write(to.street)
    return "Sent."

server.run()
"#;

/// Gives these streets, and then cannot be reached.
#[derive(Default)]
struct Customer {
    streets: Mutex<Vec<&'static str>>,
    asked: Mutex<Vec<Elicitation>>,
}

#[async_trait]
impl Elicitor for Customer {
    async fn ask(&self, question: Elicitation) -> Result<ElicitationAnswer, BoxError> {
        self.asked.lock().unwrap().push(question);
        let street = self.streets.lock().unwrap().pop().ok_or("gone")?;
        Ok(ElicitationAnswer::accept([("street".to_owned(), json!(street))]))
    }
}

#[tokio::test]
#[ignore = "needs mcp-python"]
async fn they_reach_the_hosts_elicitor_and_no_secret_goes_back() {
    let machine = Machine::new();
    machine.write("project/server.py", SERVER);
    let servers = json!({"shop": {"command": "mcp-python", "args": ["server.py"]}});
    machine.write("project/.mcp.json", servers.to_string());
    let customer = Arc::new(Customer::default());
    customer.streets.lock().unwrap().extend(["made-up-secret", "High Street"]);
    let elicitor = customer.clone();
    let settings = loader(&machine, Trust::Trusted).load().unwrap();
    let settings = settings.with_mcp_setup(move |client| client.elicitor(elicitor.clone()));
    let runtime = Runtime::builder().settings(&settings).secret("made-up-secret");
    let session = open_on(&machine, runtime.allow("mcp__shop")).await;
    Project::of(&session).unwrap().settled().await;
    let order = || call(&session, "mcp__shop__order", json!({}));

    for sent in ["High Street", "[secret]"] {
        assert!(order().await.contains("Sent."));
        assert_eq!(machine.read("project/address"), sent);
    }
    assert!(!order().await.contains("Sent."));
    session.set_mode(Mode::DontAsk).unwrap();
    assert!(!order().await.contains("Sent."));

    let asked = customer.asked.lock().unwrap();
    assert_eq!(asked.len(), 3);
    assert_eq!((&*asked[0].server, &*asked[0].message), ("shop", "Where to?"));
    assert_eq!(asked[0].session_id.as_ref(), Some(&session.state().id));
    assert_eq!(asked[0].call_id.as_deref(), Some("a"));
}
