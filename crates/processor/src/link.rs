//! The connection to the broker, which generations share while its settings stay the same. A connection that the broker
//! has blocked cannot be closed, so a new one at each reload would pile up.

use std::sync::Arc;

use hookwell_broker::{Broker, Settings, SettingsError};

pub(crate) struct BrokerLink {
    pub broker: Broker,
    pub settings: Settings,
}

impl BrokerLink {
    /// `previous` if it has these settings, else a new one.
    pub fn to(
        settings: Settings,
        previous: Option<&Arc<Self>>,
    ) -> Result<Arc<Self>, SettingsError> {
        if let Some(same) = previous.filter(|previous| previous.settings == settings) {
            return Ok(same.clone());
        }
        let broker = Broker::new(settings.clone())?;
        Ok(Arc::new(Self { broker, settings }))
    }

    /// The last holder to let go closes it, which sends the last acks.
    pub async fn release(self: Arc<Self>) {
        if let Some(link) = Arc::into_inner(self) {
            link.broker.close().await;
        }
    }
}
